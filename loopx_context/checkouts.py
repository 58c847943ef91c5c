"""Recognising git's checkouts from their files. git itself never runs."""

from __future__ import annotations

import os

from loopx_context.gate import ABSENT, FILE
from loopx_context.inputs import Reader

_MAX_POINTER_BYTES = 8192


def is_checkout(folder: str) -> bool:
    return is_repository(Reader(), folder) or main_checkout(Reader(), folder) is not None


def is_repository(reader: Reader, folder: str) -> bool:
    """An empty `.git` is none: Codex's sandbox makes one in its working directory while a command runs."""
    return reader.entry(f"{folder}/.git") != ABSENT and reader.exists(f"{folder}/.git/HEAD")


def main_checkout(reader: Reader, folder: str) -> str | None:
    """The checkout that `folder` is a git worktree of. That checkout must agree: a `.git` file can say anything."""
    if reader.kind(f"{folder}/.git") != FILE:
        return None
    try:
        private = _follow(reader, folder, ".git")
        if not reader.is_same_place(_follow(reader, private, "gitdir"), f"{folder}/.git"):
            return None
    except (OSError, ValueError):
        return None
    return os.path.dirname(os.path.dirname(os.path.dirname(private)))  # It is MAIN/.git/worktrees/NAME.


def _follow(reader: Reader, folder: str, pointer: str) -> str:
    text = os.fsdecode(reader.read(f"{folder}/{pointer}", _MAX_POINTER_BYTES))
    return reader.resolve(os.path.join(folder, text.removeprefix("gitdir: ").rstrip("\r\n")))
