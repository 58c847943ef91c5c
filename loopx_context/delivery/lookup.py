"""Getting a text back: from the project, from a snapshot, or from captures."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from loopx_context.codec import decode
from loopx_context.codex.transcript.evidence import Evidence
from loopx_context.delivery import documents
from loopx_context.errors import CaptureError, ContextError
from loopx_context.goals import pages
from loopx_context.state import State
from loopx_context.store import registry, snapshots


def find_text(
    state: State, directory: str, thread: str | None, goal: str | None, revision: str | None
) -> tuple[str | None, bytes, list[str]]:
    """A document's name if it is current, its text, and what is wrong with its source."""
    project = registry.find(state, directory) if revision else registry.require(state, directory)
    threads = [thread] if thread else []
    sources = pages.unlimited(state, project, threads) + documents.agenda(state, project, threads)
    if revision:
        text = pages.by_revision(state, sources, revision)
        return next((s.name for s in sources if s.document and s.document.text == text), None), text, []
    by_name = {source.name: source for source in sources}
    if goal and goal not in by_name:
        ids = {entry.id: entry.path for entry in project.goals}
        goal = ids.get(goal) or os.path.relpath(os.path.abspath(goal), project.root)
    source = by_name[decode.choose(list(by_name), goal or (sources[0].name if sources else None))]
    if not source.document:
        raise source.error or ContextError("unreadable", " ".join(problem for _, problem in source.problems))
    snapshots.save(state, source.document.text)  # Later pages must come from this text, even if the file changes.
    notes = [problem for _, problem in source.problems]
    if not goal and len(sources) > 1:
        notes.append(f"this is {source.name}; --goal also gives {', '.join(list(by_name)[1:])}")
    return source.name, source.document.text, notes


def decode_file(path: str | None, stdin: BinaryIO, goal: str | None) -> tuple[str, bytes]:
    if path and os.path.isfile(path):
        return _decode(Path(path), goal)
    with tempfile.TemporaryDirectory() as folder:
        with open(path, "rb") if path else stdin as source, open(f"{folder}/input", "wb") as copy:
            shutil.copyfileobj(source, copy)
        return _decode(Path(folder, "input"), goal)


def _decode(path: Path, goal: str | None) -> tuple[str, bytes]:
    with path.open("rb") as file:
        start = file.read(1)
    if start not in (b"{", b"["):
        raise CaptureError("the input does not start with a capture or a transcript record: give one of those")
    if start == b"{":
        seen = Evidence()
        seen.scan(str(path.absolute()))
        return decode.document(seen.holdings, goal)
    try:
        return decode.document(decode.replay([path.read_bytes().decode()]), goal)
    except UnicodeError as error:
        raise CaptureError(f"the captures are cut or altered: {error}") from None
