"""The files that one thread's plans come to."""

from __future__ import annotations

from msgspec import Struct

from loopx_context.delivery.situation import Planning
from loopx_context.plans import documents
from loopx_context.plans.files import File


class Part(Struct, frozen=True):
    """A file that a rule delivers."""

    file: File
    for_subagents: bool = True
    tag: str | None = None  # Only this key of its JSON is delivered.
    only_if: tuple[str, str] | None = None  # It is left out if its front matter gives this key another value.

    @property
    def name(self) -> str:
        return documents.goal_name(f"{self.file.path}#{self.tag}" if self.tag else self.file.path)


class Selection(Struct, frozen=True):
    parts: tuple[Part, ...] = ()
    copies: tuple[tuple[str, str], ...] = ()  # Each plain Goal that is read from another checkout, with that checkout.
    planning: Planning = Planning()
    gone: tuple[tuple[str, tuple[str, ...]], ...] = ()  # Each plan that has no file, with the documents that it had.
    trigger_words: tuple[str, ...] = ()  # Any prompt or tool call that could change the choice has one of these.
    awaits_a_prompt: bool = False
