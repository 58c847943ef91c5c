"""Rebuilding a document from a file of captures, or from a transcript."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from loopx_context.codec.replay import replay_strictly
from loopx_context.codex.transcript.replay import Transcripts
from loopx_context.errors import CaptureError
from loopx_context.plans.documents import held_text


def decode_file(path: str | None, stdin: BinaryIO, goal: str | None) -> tuple[str, bytes]:
    """The document's name and text."""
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
        raise CaptureError(
            "the input does not start with a capture (a [loopx-context/1 ...] message) or a Codex transcript record",
            "give one of those",
        )
    if start == b"{":
        history = Transcripts().replay(str(path.absolute())).latest_history
        return held_text(history.holdings, goal, history.loss)
    try:
        return held_text(replay_strictly([path.read_bytes().decode()]), goal)
    except UnicodeError as error:
        raise CaptureError(f"the captures are cut or altered ({error})") from None
