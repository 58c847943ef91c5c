"""Which standing documents a thread is sent. Of the others it gets the paths, and their changes are still followed.

Of OpenSpec's standing specs, a thread gets only those for which its change has a folder under `specs/`.
"""

from __future__ import annotations

import posixpath
from collections.abc import Container

from msgspec.structs import replace

from loopx_context.plans import patterns
from loopx_context.plans.entry import Entry, File

MAX_BYTES_WITH_NO_PLAN = 16_000
_FRAME_BYTES = 600  # About what a capture adds to a text.


def only_the_needed(entries: list[Entry], held: Container[str], *, has_a_plan: bool) -> list[Entry]:
    """`entries`, with each unneeded standing document only named. One that the thread has `held` is still offered."""
    own_paths = [entry.file.path for entry in entries if entry.file and entry.file.plan]
    standing = [each for each in entries if each.is_offered and each.file and each.file.role == "standing"]
    room, unneeded = MAX_BYTES_WITH_NO_PLAN, set()
    for entry in sorted(standing, key=lambda each: each.name not in held):
        assert entry.file
        size = len(entry.text or b"") + _FRAME_BYTES
        if entry.name in held or (_bears_on(entry.file, own_paths) and (has_a_plan or size <= room)):
            room -= size
        elif entry.file.rule_words:  # A file that the user has added by name goes to every thread.
            unneeded.add(id(entry))
    return [replace(each, is_offered=False, is_only_named=True) if id(each) in unneeded else each for each in entries]


def _bears_on(standing: File, own_paths: list[str]) -> bool:
    """Whether the thread's work needs it. A spec of OpenSpec's is needed only by a change with a folder for it."""
    if standing.amendments is None:
        return True
    return any(patterns.matches(f"{posixpath.dirname(standing.amendments)}/*", path) for path in own_paths)
