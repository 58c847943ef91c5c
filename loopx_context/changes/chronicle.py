"""What is known of one Goal file's past: each revision with its author, and the changes that await the owner."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Author = Literal["owner", "agent", "probably-agent", "unknown"]
AGENTS: tuple[Author, ...] = ("agent", "probably-agent")


class Protection(Struct, frozen=True):
    """What is protected in a document, besides the usual sections and its open tasks."""

    headings: tuple[str, ...] = ()
    whole: bool = False


class Revision(Struct, frozen=True, omit_defaults=True):
    revision: str
    time: float
    author: Author
    thread: str | None = None  # The agent's.
    changes_protected: bool = False  # It changed a protected section.
    awaits_evidence: bool = False  # A tool call that may have made it has yet to show what it did.


class Change(Struct, frozen=True, omit_defaults=True):
    """One protected line that was reworded, removed or added; or one open task that was deleted."""

    section: str
    kind: str  # What makes the section protected; or TASK.
    before: str | None
    after: str | None
    revision: str = ""
    time: float = 0.0
    author: Author = "unknown"
    thread: str | None = None
    is_told: bool = False  # The user has had its warning.


TASK = "open task"


class Chronicle(Struct, frozen=True):
    format: Literal[1]
    path: str
    revisions: tuple[Revision, ...]  # Oldest first.
    approved: str  # The revision that was registered, or last approved, or that ended the draft.
    approved_at: float
    is_draft: bool = False
    # Agents' changes; and those of an unknown author, while evidence may still show that it was an agent.
    changes: tuple[Change, ...] = ()
    undone: tuple[Change, ...] = ()  # The latest that were put back. `git stash pop` can bring them again.
    agents_tasks: tuple[str, ...] = ()  # Open tasks that agents have added, and so may delete.
    untold_accidents: tuple[str, ...] = ()

    @property
    def latest(self) -> Revision:
        return self.revisions[-1]

    @property
    def unapproved(self) -> list[Change]:
        return [change for change in self.changes if change.author in AGENTS]


class Watch(Struct, frozen=True):
    """A document's chronicle, for the decision."""

    chronicle: Chronicle
    protection: Protection | None  # None while nothing in it is protected.
    is_current: bool = True  # False if the file changed again while it was being read.
