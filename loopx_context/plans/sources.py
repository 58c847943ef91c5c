"""The states that a document's source can be in."""

from __future__ import annotations

from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec.encode import Document
from loopx_context.errors import ContextError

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


class Problem(Struct, frozen=True):
    """Something wrong with a document. Model and user are told `text`. Only the user is told the `fix`."""

    topic: Topic
    text: str
    fix: str = ""


class Fault(Struct, frozen=True):
    """A ContextError as a value."""

    code: str
    problem: str
    fix: str = ""

    @classmethod
    def of(cls, error: ContextError) -> Fault:
        return cls(error.code, error.problem, error.fix)

    def as_error(self) -> ContextError:
        return ContextError(self.code, self.problem, self.fix)


class _Source(Struct, frozen=True, kw_only=True):
    remarks: tuple[Problem, ...] = ()  # Problems besides the one that the source's type stands for.
    may_be_stopped: bool = False  # LoopX's registry, which would tell, cannot be read.

    def with_remark(self, remark: Problem) -> Self:
        return replace(self, remarks=(*self.remarks, remark))


class Current(_Source, frozen=True):
    """It was read just now."""

    document: Document

    @property
    def name(self) -> str:
        return self.document.name


class LastGood(_Source, frozen=True):
    """It cannot be read, and `document` is what it said when it last could."""

    document: Document
    fault: Fault

    @property
    def name(self) -> str:
        return self.document.name


class Unreadable(_Source, frozen=True):
    """It cannot be read, and no earlier text is kept."""

    name: str
    fault: Fault


class OverLimit(_Source, frozen=True):
    """It has outgrown the size that the user allowed."""

    name: str
    limit: int
    command: str = "goal add"  # The one that raises it.


class Stopped(_Source, frozen=True):
    """The owner stopped it in LoopX. `document` is for `read` and `status`, and is not sent."""

    name: str
    reason: str
    document: Document | None = None


Source = Current | LastGood | Unreadable | OverLimit | Stopped


def document_of(source: Source) -> Document | None:
    return source.document if isinstance(source, Current | LastGood | Stopped) else None
