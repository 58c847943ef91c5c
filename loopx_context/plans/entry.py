"""A `File` that is to be read, and the `Entry` that a thread is offered for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec.frame import digest
from loopx_context.errors import Fault, printable, quoted
from loopx_context.plans.documents import Role, goal_name
from loopx_context.system import quoting

if TYPE_CHECKING:
    from loopx_context.changes.chronicle import Chronicle

LOOPX_MARK = b"<!-- loopx:"
_MAX_LOOPX_FILE_BYTES = 32 << 20

Topic = Literal[
    "unreadable",
    "empty",
    "too-large",
    "cut",
    "unconfirmed",
    "damaged",
    "stub",
    "stopped",
    "withdrawn",
    "index",
    "unapproved",
]
Condition = Literal[
    "current",  # It was read just now.
    "last-good",  # It cannot be read, and its text is what it said when it last could.
    "unreadable",  # It cannot be read, and has no earlier text.
    "over-limit",  # It has outgrown the size that the user allowed.
    "stopped",  # The owner stopped it in LoopX. Any text is for `read` and `status`, and is not sent.
]


class Problem(Struct, frozen=True):
    """Something wrong with a document. Model and user are told `text`. Only the user is told the `fix`."""

    topic: Topic
    text: str
    fix: str = ""

    @classmethod
    def of(cls, topic: Topic, text: str, fix: str = "") -> Problem:
        """One whose words are safe to show, though a project's files have a say in them."""
        return cls(topic, printable(text), quoted(fix))

    @classmethod
    def of_fault(cls, fault: Fault) -> Problem:
        return cls.of("unreadable", f"{quoted(fault.problem)}.", fault.fix)

    @property
    def warning(self) -> str:
        return f"{self.text} To fix that, {self.fix}." if self.fix else self.text


class File(Struct, frozen=True):
    """A file that a Goal or a rule names, with its settings. `limit` is on its size as UTF-8."""

    root: str
    path: str  # From `root` on.
    encoding: str | None
    limit: int
    accepted: frozenset[str] | None = None  # The paths that the user has seen registered. None allows any.
    link_may_move: bool = False  # To another .md file beside an accepted one.
    role: Role = "goal"
    elsewhere: bool = False  # `root` is not the thread's own checkout.
    for_subagents: bool = True
    protection: tuple[str, ...] | None = None  # The headings that the user has added, or None if nothing is protected.
    named_by_loopx: bool = False
    is_loopx_state: bool = False  # It is the Goal file that LoopX itself writes.
    # The rest is for a file that a rule has found.
    rule_words: tuple[str, ...] = ()  # What `goal follow` is given to make that rule.
    plan: str | None = None  # The one that it is a part of. Nothing is protected until work on that begins.
    is_done_by_summary: bool = False  # Its tasks have no marks. Once it has a SUMMARY, it is no longer delivered.
    first_summary: str | None = None  # The path of its plan's first SUMMARY, which counts as the first tick.
    tag: str | None = None  # Only this key of its JSON or YAML is delivered.
    amendments: str | None = None  # The pattern for the files of changes that the planning tool merges into this one.
    only_if: tuple[str, str] | None = None  # It is left out if its front matter gives this key another value.

    @property
    def name(self) -> str:
        return goal_name(self.path)

    @property
    def tagged_name(self) -> str:
        return goal_name(f"{self.path}#{self.tag}" if self.tag else self.path)

    @property
    def whole_limit(self) -> int:
        """The limit on the whole file. In LoopX's own, `limit` is on what is shown, which leaves the history out."""
        return max(self.limit, _MAX_LOOPX_FILE_BYTES) if self.is_loopx_state else self.limit

    @property
    def command(self) -> str:
        """The one that changes its settings. `goal add` would send a rule's file to every thread."""
        return quoting.join(["goal", "follow", *self.rule_words] if self.rule_words else ["goal", "add", self.path])

    @property
    def has_tasks_of_a_plan(self) -> bool:
        """Whether its tasks show how far its plan is. A spec's own checklist does not."""
        return self.plan is not None and self.role in ("plan", "tasks")


class Entry(Struct, frozen=True):
    """One document on offer, with all that is known about it."""

    name: str
    text: bytes | None = None  # What a thread is given, as UTF-8.
    fault: Fault | None = None  # Why it could not be read just now.
    remarks: tuple[Problem, ...] = ()  # What else is wrong with it.
    is_offered: bool = True  # False if it is not for this thread, and is read only to follow its changes.
    is_only_named: bool = False  # It is not offered, but the model is told its path.
    for_subagents: bool = True
    blocker: Fault | None = None  # Why `deliver` must run no turn.
    stop_reason: str | None = None
    may_be_stopped: bool = False  # LoopX's registry, which would tell, cannot be read.

    # Of a document that comes from a file.
    file: File | None = None
    saved: bytes | None = None  # As it is on the disk, if it was read just now.
    file_text: bytes | None = None  # The same as UTF-8.
    own_text: bytes | None = None  # What its chronicle follows: that text without LoopX's records. None in a stub.
    is_new_text: bool = False  # `file_text` is to become the last good text.
    lost_text: bytes | None = None  # What LoopX's stub has replaced.

    # Of that file's past.
    chronicle: Chronicle | None = None  # As it is to be stored.
    stored_chronicle: Chronicle | None = None
    texts: dict[str, bytes] = {}  # By revision: the latest, and those that are to be stored with the chronicle.
    has_changed_again: bool = False  # Since it was read, so its chronicle was not brought up to date.

    @property
    def condition(self) -> Condition:
        if self.stop_reason:
            return "stopped"
        if self.fault is None:
            return "current"
        if self.fault.code == "too_large":
            return "over-limit"
        return "unreadable" if self.text is None else "last-good"

    @property
    def has_failed(self) -> bool:
        return self.condition in ("last-good", "unreadable")

    @property
    def revision(self) -> str | None:
        return None if self.text is None else digest(self.text)

    @property
    def past(self) -> Chronicle:
        """Its chronicle, where it is known to have one."""
        assert self.chronicle
        return self.chronicle

    @property
    def protection(self) -> tuple[str, ...] | None:
        """What is protected in it by now."""
        return self.file.protection if self.file and self.chronicle and not self.chronicle.is_draft else None

    def with_remarks(self, *remarks: Problem) -> Entry:
        return replace(self, remarks=(*self.remarks, *remarks))
