"""What is known of one Goal file's past: each revision with its author, and the changes that await the owner."""

from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from loopx_context.plans.entry import Entry
from loopx_context.store import texts
from loopx_context.store.table import Row, Table, TextTable, Write, key

T = TypeVar("T")

Author = Literal["owner", "agent", "probably-agent", "unknown"]
AGENTS: tuple[Author, ...] = ("agent", "probably-agent")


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
    revisions: Annotated[tuple[Revision, ...], Meta(min_length=1)]  # Oldest first.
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


# Neither is ever pruned.
CHRONICLES = Table("chronicles/{}/{}.json", Chronicle)
APPROVED_TEXTS = TextTable("chronicles/{}/{}.approved", texts.HEADER)


def row_of(table: Table[T], root: str, path: str) -> Row[T]:
    """A file's row in one of those tables. Each checkout has a folder of its own."""
    return table.named(key(root), key(path))


def storing(entry: Entry, chronicle: Chronicle) -> Write:
    """What stores `chronicle` with the texts that it names, unless another thread has replaced the entry's by then."""
    file, stored = entry.file, entry.stored_chronicle
    assert file
    first = [texts.snapshot(text) for text in entry.texts.values()]
    if chronicle.approved in entry.texts and (stored is None or stored.approved != chronicle.approved):
        first.append(Write(row_of(APPROVED_TEXTS, file.root, file.path), entry.texts[chronicle.approved]))
    is_durable = chronicle.changes != (stored.changes if stored else ())
    return Write(row_of(CHRONICLES, file.root, file.path), chronicle, is_durable, replaces=stored, first=tuple(first))
