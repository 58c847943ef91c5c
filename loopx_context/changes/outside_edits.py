"""Edits that an agent's command carries out, but that were decided elsewhere: in a commit, or in an agreed change."""

from __future__ import annotations

import os
from contextlib import suppress

from loopx_context import gate
from loopx_context.changes.authorship import AuthoredText
from loopx_context.codex.transcript.records import Patch
from loopx_context.document.doc import Doc
from loopx_context.errors import ContextError
from loopx_context.plans import files, rules
from loopx_context.plans.entry import File
from loopx_context.plans.tree import Tree
from loopx_context.system import git
from loopx_context.system.reader import Reader

_REQUIREMENT_LEVEL = 3  # As in OpenSpec's "### Requirement: Login".
_MAX_COMMITS = 5
_CHECKOUT_SECONDS = 1.0  # A checkout writes all its files within about this time, so that is no archiving.


def switch_of_branch(file: File, earlier: str, step: AuthoredText) -> str | None:
    """The file's text in the commit that was left, if `step` is a switch of branch or a pull. Else None."""
    text, commits = step.text, git.commits_passed(file.root, step.time)
    if not commits:
        return None
    line_end = "\r\n" if "\r\n" in text else "\n"  # git may convert them.

    def text_in(commit: str) -> str:
        with suppress(ContextError, OSError):
            data = git.file_at(file.root, commit, files.target(Reader(), file.root, file.path)) or b""
            return files.to_utf8(data, file.path, file.encoding).decode().replace("\r\n", "\n").replace("\n", line_end)
        return ""

    if text_in(commits[0]) != text:
        return None
    if step.call and not isinstance(step.call.record, Patch) and "commit" in step.call.record.text:
        return text_in(commits[-1])  # The call may have edited the file, and committed that, before it switched.
    # The reflog's times are too coarse to tell where this switch began, so any recent commit may be the one.
    return earlier if earlier in map(text_in, commits[1:][-_MAX_COMMITS:]) else text_in(commits[-1])


def without_amended(standing: Doc, file: File, since: float) -> Doc:
    """A standing spec without the requirements named by a change that is under way, or was archived after `since`.

    To merge such a change into the standing specs is the planning tool's own last step.
    """
    amendments = ""
    with suppress(ContextError):
        for path in Tree(Reader(), file.root).find(file.amendments or ""):
            folder_stamp = gate.stamp(f"{file.root}/{os.path.dirname(path).rpartition('/specs')[0]}")
            if not rules.is_archived(path) or (folder_stamp and folder_stamp[0] / 1e9 > since + _CHECKOUT_SECONDS):
                amendments += files.read(
                    Reader(), File(file.root, path, file.encoding, file.limit, frozenset([path]))
                ).decode()
    named = {line.strip().rstrip("`").rpartition("### ")[2] for line in amendments.splitlines() if "### " in line}

    kept, is_amended = [], False
    for index, line in enumerate(standing.lines):
        if (level := standing.outline.levels.get(index, _REQUIREMENT_LEVEL + 1)) <= _REQUIREMENT_LEVEL:
            is_amended = level == _REQUIREMENT_LEVEL and line.lstrip("# ") in named
        kept.append("" if is_amended else line)
    return Doc("\n".join(kept) + "\n", standing.path)
