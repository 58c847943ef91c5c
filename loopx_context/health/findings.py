"""What `doctor` reports."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.errors import ContextError

INSTALL = "run `loopx-context install`"


class Finding(Struct, frozen=True):
    check: str
    level: Literal["ok", "warning", "problem"]  # Only a problem makes `doctor` fail.
    message: str
    fix: str | None = None


class DoctorReport(Struct, frozen=True):
    ok: bool
    findings: list[Finding]


def failed(check: str, error: ContextError) -> Finding:
    return Finding(check, "problem", error.problem, error.fix or "repair it")
