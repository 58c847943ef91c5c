"""Which plan a thread has.

A rule offers many plans, and a thread needs only its own. A wrong plan is worse than none, so only the thread's own
prompts and tool calls move it, and never what another thread does.

| Event                              | The thread's plans become                                            |
|------------------------------------|----------------------------------------------------------------------|
| `goal use` or `--plan` chooses     | exactly that one, until `goal use --undo`                            |
| its first prompt names none        | the pointer's, else the branch's, else the only live one             |
| a prompt names some                | those, beside its own unfinished ones                                |
| its tool call creates one          | that one, beside its own unfinished ones                             |
| its tool call moves the pointer    | that one alone                                                       |
| its tool call edits one            | that one, if none of its own is unfinished                           |
| its first turn opens a listed one  | that one if live, until it opens a second or a row above gives one   |
| one of its plans is renamed        | the same, under the new name                                         |

A plan is live if it is unfinished and not dormant. Where the pointer's or the branch's is not, the thread gets none.
A thread that creates or edits its plan in another checkout follows that copy from then on.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import islice
from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.plans.thread_plans import Choice, PlanFacts

MAX_PLANS = 5  # For one thread. Its first stays, and then the latest.
MAX_ON_OFFER = 12
_MAX_COMPARED = 200  # Unfinished plans whose last work is looked up.


def _no_facts(plans: Sequence[str]) -> Mapping[str, PlanFacts]:
    return dict.fromkeys(plans, PlanFacts())


class Candidates(Struct, frozen=True):
    names: tuple[str, ...] = ()  # Those of the rules, in order.
    unfinished: Container[str] = ()
    pointed_at: str | None = None
    has_pointer: bool = False  # Also where it is damaged, or names nothing.
    named_only: tuple[str, ...] = ()  # The Goals that were added with `--when named`.
    not_by_default: frozenset[str] = frozenset()  # Links to others, and the plans of the folders around a package.
    only_listed: frozenset[str] = frozenset()  # The plans of packages below the thread's folder.
    of_branch: str | None = None  # The plan that the branch is named after. It may be in either of those sets.
    facts: Callable[[Sequence[str]], Mapping[str, PlanFacts]] = _no_facts  # It runs git, so call it sparingly.

    def __contains__(self, plan: str) -> bool:
        return plan in self.names or plan in self.named_only

    def by_last_work(self) -> dict[str, PlanFacts]:
        """The unfinished plans, the latest work first. A tie goes to one that is begun, and then to the last name."""
        found = (name for name in reversed(self.names) if name not in self.not_by_default and name in self.unfinished)
        facts = self.facts(tuple(islice(found, _MAX_COMPARED)))
        return dict(sorted(facts.items(), key=lambda item: (-item[1].time, item[1].commits_since, not item[1].done)))

    @property
    def default(self) -> tuple[str, ...]:
        if self.has_pointer or self.of_branch:
            plan = self.pointed_at if self.has_pointer else self.of_branch
            return (plan,) if plan and plan in self.unfinished and not self.facts([plan])[plan].is_dormant else ()
        unfinished = self.by_last_work()
        live = tuple(plan for plan, facts in unfinished.items() if not (facts.is_dormant or plan in self.only_listed))
        return live if len(live) == 1 and len(unfinished) < _MAX_COMPARED else ()


class Chosen(Struct, frozen=True):
    plan: str


class Prompted(Struct, frozen=True):
    plans: tuple[str, ...] = ()
    needs_no_default: bool = False  # It names a plan that is yet to be written, or one of several with the same name.


class Created(Struct, frozen=True):
    plan: str
    checkout: str | None = None  # None for the thread's own.


class Edited(Struct, frozen=True):
    plan: str
    checkout: str | None = None
    is_plain_goal: bool = False


class Opened(Struct, frozen=True):
    plans: tuple[str, ...]  # Of those that were listed.


class PointerMoved(Struct, frozen=True):
    plan: str | None
    checkout: str | None = None


class Renamed(Struct, frozen=True):
    old: str
    new: str


PlanEvent = Chosen | Prompted | Created | Edited | Opened | PointerMoved | Renamed


def choose(choice: Choice, events: Iterable[PlanEvent], candidates: Candidates) -> Choice:
    for event in events:
        if _overrides_an_opened_plan(event, candidates):
            choice = replace(choice, plans=() if choice.is_tentative else choice.plans, opened=(), first_turn=None)
        choice = _follow(choice, event, candidates)
    return choice


def _overrides_an_opened_plan(event: PlanEvent, candidates: Candidates) -> bool:
    match event:
        case Prompted():
            return bool(event.plans)
        case Edited():
            return not event.is_plain_goal and event.plan not in candidates.named_only
        case _:
            return isinstance(event, Chosen | Created | PointerMoved)


def _follow(choice: Choice, event: PlanEvent, candidates: Candidates) -> Choice:
    match event:
        case Chosen(plan=plan):
            before_pin = choice.before_pin if choice.pinned or not choice.decided else choice.plans
            return replace(choice, plans=(plan,), decided=True, pinned=True, before_pin=before_pin)
        case Renamed(old=old, new=new):
            plans, before_pin = (_renamed(each, old, new) for each in (choice.plans, choice.before_pin))
            return replace(choice, plans=plans, before_pin=before_pin)
        case Edited(plan=plan) if event.is_plain_goal or plan in choice.plans:
            return _with_copy(choice, plan, event.checkout)
        case _ if choice.pinned:
            return choice
        case Prompted() if choice.helper:
            return choice
        case Prompted(plans=plans) if plans:
            return _beside(choice if choice.decided else replace(choice, plans=()), plans, candidates)
        case Prompted() if choice.decided:
            return choice
        case Prompted():
            default = () if choice.approved or event.needs_no_default else choice.plans or candidates.default
            return replace(choice, plans=default, decided=True)
        case Created(plan=plan):
            return _with_copy(_beside(choice, (plan,), candidates), plan, event.checkout)
        case PointerMoved(plan=plan):
            moved = replace(choice, plans=(plan,) if plan else (), decided=True)
            return _with_copy(moved, plan, event.checkout) if plan else moved
        case Edited(plan=plan):
            if any(own in candidates.unfinished for own in choice.plans) or plan in candidates.named_only:
                return choice
            return _with_copy(replace(choice, plans=(plan,), decided=True), plan, event.checkout)
        case Opened() if not choice.first_turn or choice.approved:
            return choice
        case Opened(plans=plans):
            opened = tuple(dict.fromkeys([*choice.opened, *plans]))
            is_taken = len(opened) == 1 and not choice.facts.get(opened[0], PlanFacts()).is_dormant
            return replace(choice, plans=opened if is_taken else (), opened=opened)
        case _:
            assert_never(event)


def _renamed(plans: tuple[str, ...], old: str, new: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(new if plan == old else plan for plan in plans))


def _beside(choice: Choice, new: tuple[str, ...], candidates: Candidates) -> Choice:
    if set(new) <= set(choice.plans):
        return choice
    kept = [plan for plan in choice.plans if plan in new or plan in candidates.unfinished]
    first, *others = dict.fromkeys([*kept, *new])
    return replace(choice, plans=(first, *others[-(MAX_PLANS - 1) :]), decided=True)


def _with_copy(choice: Choice, plan: str, checkout: str | None) -> Choice:
    copies = {name: place for name, place in choice.copies.items() if name != plan}
    return replace(choice, copies={**copies, plan: checkout} if checkout else copies)
