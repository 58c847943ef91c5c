"""The receipt for what a LoopX Goal's view leaves out. It is for the user, and never sent to a model."""

from __future__ import annotations

import hashlib
from typing import Any

from loopx_context.goals.sources import Source


def _sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def receipt(source: Source) -> dict[str, Any]:
    return {
        "file_sha256": _sha256(source.saved),
        "full_source": not source.regions,
        "excluded_todo_regions": [
            {"role": r.role, "start_line": r.start, "end_line": r.end, "sha256": _sha256(r.source.encode())}
            for r in source.regions
        ],
    }
