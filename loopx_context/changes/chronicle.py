"""What is known of one Goal file's past: each revision with its author, and the changes that await the owner."""

from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from loopx_context.document.requirements import Clause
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
    changes_protected: bool = False  # It added, removed or reworded a requirement. Only set if it is not trusted.
    is_by_git: bool = False  # A switch of branch or a pull brought it.

    @property
    def is_trusted(self) -> bool:
        """Whether what it loses is accepted in silence."""
        return self.author == "owner" or self.is_by_git


TASK = "open task"


class Change(Struct, frozen=True, omit_defaults=True):
    """One of the owner's lines that was lost: a requirement, or an open task."""

    section: str
    kind: str  # That of its clause.
    before: str | None  # None only in an addition, which release 0.2.0 also flagged.
    after: str | None  # What took its place.
    revision: str = ""
    time: float = 0.0
    author: Author = "unknown"
    thread: str | None = None
    is_told: bool = False  # The user has had its warning.
    is_logged: bool = False  # Its warning was given, if only where nobody could see it.
    stood_in: str = ""  # The last revision that had it.
    moved_to: str = ""  # The section of `after`, if that is another.
    prompt: str | None = None  # What the user had typed in the turn of an agent's patch. None until that is looked up.

    @property
    def clause(self) -> Clause:
        return Clause(self.before or "", self.section, self.kind)


class Chronicle(Struct, frozen=True):
    format: Literal[1]
    path: str
    revisions: Annotated[tuple[Revision, ...], Meta(min_length=1)]  # Oldest first.
    approved: str  # The revision that was registered or last approved, or that began or ended the draft.
    approved_at: float
    is_draft: bool = False
    changes: tuple[Change, ...] = ()  # They await the owner.
    undone: tuple[Change, ...] = ()  # The latest that were settled unapproved. `git stash pop` can bring them again.
    # By a digest of its words: a line to which an agent has added a remark, with the owner's part of it; or, with
    # None, one that is all an agent's own.
    agents_lines: dict[str, Clause | None] = {}
    agents_notes: tuple[str, ...] = ()  # By the same digest: all lines that agents have written, other than tasks.
    strays: tuple[Clause, ...] = ()  # The owner's requirements that still stand, but no longer under their headings.
    untold_accidents: tuple[str, ...] = ()
    # Release 0.2.0 had other rules, and noted only the tasks that agents had added.
    is_by_lost_words: bool = False
    agents_tasks: tuple[str, ...] = ()

    @property
    def latest(self) -> Revision:
        return self.revisions[-1]

    def since(self, revision: str) -> list[Revision] | None:
        """The revisions since the file last had that one. None if it never did."""
        last = max((index for index, each in enumerate(self.revisions) if each.revision == revision), default=None)
        return None if last is None else list(self.revisions[last + 1 :])

    @property
    def has_news(self) -> bool:
        """Whether the user has yet to be warned of something."""
        return bool(self.untold_accidents) or not all(change.is_told for change in self.changes)

    @property
    def unapproved(self) -> list[Change]:
        return list(self.changes)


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
    is_newly_approved = stored is None or stored.is_draft or stored.approved != chronicle.approved
    if is_newly_approved and chronicle.approved in entry.texts:
        first.append(Write(row_of(APPROVED_TEXTS, file.root, file.path), entry.texts[chronicle.approved]))
    is_durable = chronicle.changes != (stored.changes if stored else ())
    return Write(row_of(CHRONICLES, file.root, file.path), chronicle, is_durable, replaces=stored, first=tuple(first))
