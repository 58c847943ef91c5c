"""The receipt for what a LoopX Goal's view leaves out. It is for the user, and never sent to a model."""

from __future__ import annotations

import hashlib

import msgspec

from loopx_context.goals.sources import Source


class ExcludedRegion(msgspec.Struct, frozen=True):
    role: str
    start_line: int
    end_line: int
    sha256: str


class Receipt(msgspec.Struct, frozen=True):
    file_sha256: str
    full_source: bool
    excluded_todo_regions: list[ExcludedRegion]


def receipt(source: Source) -> Receipt:
    excluded = [
        ExcludedRegion(region.role, region.start, region.end, _sha256(region.source.encode()))
        for region in source.regions
    ]
    return Receipt(_sha256(source.saved), full_source=not excluded, excluded_todo_regions=excluded)


def _sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
