"""Undoing an unfinished SQLite transaction in memory.

Before SQLite changes a database in place, it saves the pages that it will overwrite in a rollback journal. If it is
killed, the database is half written until those pages are put back. SQLite can only do that on disk, where a reader
must not write, so it is done here. The layout is "The Rollback Journal" in SQLite's file format: one or more segments,
each a header that fills a sector and then entries of a page number, the page and a checksum.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from loopx_context.work.limits import MAX_DATABASE_BYTES

_MAGIC = bytes.fromhex("d9d505f920a163d7")
_HEADER = struct.Struct(">8s5I")
_SIZES = [1 << power for power in range(9, 17)]  # Of a page or a sector: 512 to 65,536 bytes.


class _Header(NamedTuple):
    magic: bytes
    entries: int  # 0xFFFFFFFF stands for "up to the end of the file", which needs no case of its own here.
    checksum_seed: int
    original_pages: int
    sector_size: int
    page_size: int


def roll_back(database: bytes, journal: bytes) -> bytes:
    """`database` as it was before the transaction. Raises ValueError for a journal that cannot be a ledger's."""
    header = _header_at(journal, 0)
    if header is None or not database:
        return database
    size = header.original_pages * header.page_size
    if header.page_size not in _SIZES or header.sector_size not in _SIZES or size > MAX_DATABASE_BYTES:
        raise ValueError("its header gives impossible sizes")
    restored = bytearray(database[:size].ljust(size, b"\0"))
    for number, page in _saved_pages(journal, header.sector_size, header.page_size):
        if number <= header.original_pages:
            restored[(number - 1) * header.page_size : number * header.page_size] = page
    return bytes(restored)


def _header_at(journal: bytes, offset: int) -> _Header | None:
    """SQLite writes the magic number last, once the segment is on disk. Until then it overwrites none of its pages."""
    if len(journal) < offset + _HEADER.size or not journal.startswith(_MAGIC, offset):
        return None
    return _Header(*_HEADER.unpack_from(journal, offset))


def _saved_pages(journal: bytes, sector_size: int, page_size: int) -> Iterator[tuple[int, bytes]]:
    """Each page with its number, up to the first entry that was not written whole."""
    entry = struct.Struct(f">I{page_size}sI")
    offset = 0
    while header := _header_at(journal, offset):
        offset += sector_size
        for _ in range(header.entries):
            if len(journal) < offset + entry.size:
                return
            number, page, checksum = entry.unpack_from(journal, offset)
            if number == 0 or checksum != _checksum(page, header.checksum_seed):
                return
            yield number, page
            offset += entry.size
        offset += -offset % sector_size  # The next segment starts at a sector's boundary.


def _checksum(page: bytes, seed: int) -> int:
    return (seed + sum(page[len(page) - 200 :: -200])) & 0xFFFFFFFF
