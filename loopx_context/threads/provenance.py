"""The `receipt` in `deliver`'s report: which file a text came from, and what was left out. No model is sent it."""

from __future__ import annotations

import hashlib

import msgspec

from loopx_context.sources.goal_files import Reading


class ExcludedRegion(msgspec.Struct, frozen=True):
    role: str
    start_line: int
    end_line: int
    sha256: str


class Provenance(msgspec.Struct, frozen=True):
    file_sha256: str
    full_source: bool
    excluded_todo_regions: list[ExcludedRegion]


def receipt(reading: Reading) -> Provenance:
    excluded = [
        ExcludedRegion(region.role, region.start, region.end, _sha256(region.source.encode()))
        for region in (reading.view.regions if reading.view else ())
    ]
    return Provenance(_sha256(reading.saved or b""), full_source=not excluded, excluded_todo_regions=excluded)


def _sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
