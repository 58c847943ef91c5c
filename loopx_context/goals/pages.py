"""Finding a text by Goal or revision, and cutting it into pages."""

from __future__ import annotations

from loopx_context.errors import ContextError
from loopx_context.goals.sources import Reader, Source
from loopx_context.state import State
from loopx_context.store import snapshots
from loopx_context.store.registry import Goal, Project

# Codex cuts a tool's output at about 10,000 bytes.
DEFAULT_PAGE_BYTES = 8000
_NO_LIMIT = 1 << 30


def unlimited(state: State, project: Project, threads: list[str]) -> list[Source]:
    """The project's Goals, also those that are too large to deliver."""
    goals = [Goal(goal.path, goal.encoding, _NO_LIMIT, loopx=goal.loopx) for goal in project.goals]
    return Reader(state, project, threads).read(goals)


def by_revision(state: State, sources: list[Source], revision: str) -> bytes:
    if len(revision) != 16 or revision.strip("0123456789abcdef"):
        raise ContextError("unknown_revision", f"{revision} is not a revision: that is 16 hex digits, as in a capture")
    try:
        return snapshots.load(state, revision)
    except ContextError as error:
        # A read-only state directory has no snapshots, but the file may still be at that revision.
        for source in sources:
            if error.code == "unknown_revision" and source.document and source.document.revision == revision:
                return source.document.text
        raise


def paginate(text: bytes, size: int) -> list[bytes]:
    """Pages of at most `size` bytes, which must be 4 or more. Each ends with a line if it can, else a character."""
    pages = []
    start = 0
    while len(text) - start > size:
        end = text.rfind(b"\n", start + size // 2, start + size) + 1 or start + size
        while text[end] & 0xC0 == 0x80:
            end -= 1
        pages.append(text[start:end])
        start = end
    return [*pages, text[start:]]
