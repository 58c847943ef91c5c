"""The plans that one thread has: as they are stored by its id, and as a call finds them."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codex.transcript.plan_mode import Approval
from loopx_context.plans.entry import File, Problem
from loopx_context.store.table import Table, Write, key


class PlanFacts(Struct, frozen=True, omit_defaults=True):
    """How far a plan is, and when it was last worked on."""

    done: int = 0
    total: int = 0
    time: float = 0.0  # 0 if that is not known.
    commits_since: int = 0
    is_dormant: bool = False


class Choice(Struct, frozen=True, omit_defaults=True):
    plans: tuple[str, ...] = ()
    decided: bool = False  # False until its first prompt.
    pinned: bool = False
    before_pin: tuple[str, ...] = ()  # The plans that it had before `goal use`, for `--undo`.
    is_from_above: bool = False  # It works in a folder above the project.
    helper: bool = False  # A subagent or reviewer, whose prompts are not the user's.
    copies: dict[str, str] = {}  # By plan or Goal: the checkout whose copy it works on, if that is not its own.
    approved: Approval | None = None  # From Plan mode.
    objective: str = ""  # The digest of its /goal objective, which Codex records again and again.
    on_offer: tuple[str, ...] = ()  # What the index lists, while it has no plan.
    facts: dict[str, PlanFacts] = {}  # For each plan on offer, as of when the index was made.
    first_turn: str | None = None  # Its first turn's id, while it can still take a listed plan by opening it.
    opened: tuple[str, ...] = ()  # The listed plans opened in that turn. Naming or writing a plan clears this.
    first_seen: dict[str, float] = {}  # When it first saw each candidate, and each pointer at its present value.
    binding: str | None = None  # The file of the binding that `deliver` last served it through.

    @property
    def is_tentative(self) -> bool:
        """Whether it has its plan only because its agent opened that."""
        return bool(self.opened) and self.opened == self.plans

    def inherited(self, *, helper: bool) -> "Choice":
        choice = replace(self, helper=helper, first_turn=None)
        return replace(choice, decided=True, on_offer=(), facts={}, opened=()) if helper else choice


class EarlierChoice(Struct, frozen=True):
    """What a fork from before `until` starts with."""

    until: float
    choice: Choice


class ChoiceRecord(Struct, frozen=True):
    format: Literal[1]
    origin: str  # Of the project that the choice is about.
    choice: Choice
    transcript: str | None = None
    offset: int = 0  # The choice takes in all that the thread did up to here.
    earlier: tuple[EarlierChoice, ...] = ()


CHOICES = Table("plans/{}.json", ChoiceRecord)  # By the thread's id, which outlives compactions, reverts and restarts.


class OtherPlan(Struct, frozen=True):
    """A plan that a thread could take, by naming it in a prompt or by writing to it."""

    name: str  # Every mention of it has this, or else `phrase`.
    phrase: str  # Such as "the auth plan".
    path: str
    places: tuple[str, ...]  # The files and folders that hold its documents, in all checkouts.


class ThreadPlans(Struct, frozen=True):
    record: ChoiceRecord = ChoiceRecord(1, "", Choice())  # As it is to be stored.
    stored: ChoiceRecord | None = None
    news: tuple[str, ...] = ()  # For the user, about how the choice has changed.
    approved_in_context: bool = False  # The model still has the plan from Plan mode in the conversation.

    files: tuple[File, ...] = ()  # Of its plans that rules offer, and their standing documents.
    index: tuple[str, ...] = ()  # The plans to list, for a thread that has none.
    dropped: frozenset[str] = frozenset()  # Documents that it may hold, of plans that it no longer has.
    gone: dict[str, tuple[str, ...]] = {}  # Each of its plans that has no file, with the documents that it had.
    problems: tuple[Problem, ...] = ()  # For the user alone.
    has_failed: bool = False  # Its plans are unknown, so none is withdrawn.

    trigger_words: tuple[str, ...] = ()  # A prompt or tool call with one of these may change the choice.
    others: tuple[OtherPlan, ...] = ()
    awaits_a_prompt: bool = False
    caches: tuple[Write, ...] = ()

    @property
    def choice(self) -> Choice:
        return self.record.choice

    @property
    def is_news(self) -> bool:
        """Whether there is more to store than how far the transcript has been read."""
        return self.choice != (self.stored.choice if self.stored else Choice().inherited(helper=self.choice.helper))

    def writes(self, thread: str) -> tuple[Write, ...]:
        """What stores the record, unless it has been replaced meanwhile, as by `goal use`."""
        if not self.is_news and (self.record == self.stored or not self.record.offset):
            return ()
        is_durable = self.stored is None or self.is_news
        return (Write(CHOICES.at(thread), self.record, is_durable, replaces=self.stored, news=self.news),)


def binding_file(root: str, plan: str | None = None) -> str:
    """The file that names a project's working thread. A hook looks for it without importing all that one holds."""
    return f"bindings/{key(root, plan) if plan else key(root)}.json"
