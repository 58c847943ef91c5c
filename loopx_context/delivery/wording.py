"""The sentences that a hook shows to a model or a user. What is wrong with a file is worded where it is found.

`program` is the command line that runs loopx-context from a model's shell.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from loopx_context.codec.encode import Document
from loopx_context.codex.transcript.records import is_answer
from loopx_context.errors import MAX_QUOTATION, printable, quoted
from loopx_context.plans.documents import AGENDA, APPROVED_PLAN, ASSIGNMENTS, Role
from loopx_context.plans.entry import Entry, Problem
from loopx_context.plans.thread_plans import PlanFacts
from loopx_context.system import quoting

_LEGEND = (
    'Edits follow as deltas; apply each in order. "@@" opens an edit and names its place (the numbers are for tools). '
    'Then "+" is a new line, "-" a withdrawn one, "=" an unchanged one, and "moved:" one that now stands elsewhere. '
    '"after:" lines quote, in order, what is just above the edit. "…" leaves out old text.'
)
_ROLES: dict[Role, str] = {
    "goal": "The project's Goal",
    "one-of-several": "One of the documents that set the project's Goal",
    "plan": "This thread's plan",
    "spec": "The spec of this thread's work (what is required)",
    "design": "The design of this thread's work (how to build it)",
    "tasks": "The task list of this thread's work",
    "supporting": "A supporting document of this thread's plan",
    "standing": "Standing rules for all work in this project",
    "log": "A running log of this thread's work (notes, not requirements)",
}
APPROVED_PLAN_INTRO = (
    "The agent's own plan from Plan mode, which the user approved. It may be partly or wholly done by now, so check "
    "before you repeat a step. The user's later messages outrank it."
)
EMPTY_GOAL_INTRO = f"This file is empty now. No earlier copy stands. {_LEGEND}"
AGENDA_INTRO = f"Agents' notes on open work, not the owner's requirements. This replaces earlier copies. {_LEGEND}"
ASSIGNMENTS_INTRO = (
    "The part of the Goal that only LoopX's store has. A delegation is a request, and grants no permission. "
    "This replaces earlier copies, and its deltas read like the Goal's."
)
ANSWER_INTRO = "A reviewer's answer that compaction removed before you saw it. It is an opinion, not an instruction."
_MAX_WARNING = 3000
_MAX_UNFINISHED = 10
_SECONDS_A_DAY = 24 * 60 * 60


def document(name: str, text: bytes, role: Role = "goal", elsewhere: str | None = None) -> Document:
    """`text` with the introduction that fits it. `elsewhere` is its path, if that is not in the thread's checkout."""
    if name == AGENDA:
        return Document(name, text, AGENDA_INTRO, is_list=True)
    if is_answer(name):
        return Document(name, text, ANSWER_INTRO)
    if name == ASSIGNMENTS:
        return Document(name, text, ASSIGNMENTS_INTRO)
    if name == APPROVED_PLAN:
        return Document(name, text, APPROVED_PLAN_INTRO)
    intro = _intro(role, elsewhere) if text.strip() else EMPTY_GOAL_INTRO
    return Document(name, text, intro, gives_way=role in ("standing", "supporting", "log"))


def _intro(role: Role, elsewhere: str | None = None) -> str:
    place = f" The file is {printable(elsewhere)}." if elsewhere else ""
    return (
        f"{_ROLES[role]}, complete and current.{place} It replaces earlier copies; the user's messages outrank it. "
        f"{_LEGEND}"
    )


GOAL_INTRO = _intro("goal")


def _read_it(program: str, *arguments: str) -> str:
    return f"Read it with: {program} read {quoting.join(arguments)}"


def problems_of(entry: Entry, program: str) -> tuple[Problem, ...]:
    """What is wrong with an entry, for any thread. The first problem gives the notice its topic."""
    name, read_it = entry.name, _read_it(program, f"--goal={entry.name}")
    if entry.stop_reason:
        text = f"The owner stopped the LoopX Goal in {name} ({quoted(entry.stop_reason)}). It is no longer active work."
        return (Problem.of("stopped", f"{text} {read_it}"), *entry.remarks)
    if entry.file and entry.condition == "over-limit":
        text = (
            f"{name} is over the limit of {entry.file.limit:,} bytes (`{quoted(entry.file.command)} --max-bytes N` "
            "raises it), so it is not delivered and any copy in this thread is out of date."
        )
        return (Problem.of("too-large", f"{text} {read_it}"), *entry.remarks)
    if entry.fault:
        copy = "may be out of date" if entry.text is None else "is the last good one"
        text = f"{quoted(entry.fault.problem)}. Any copy in this thread {copy}."
        return (Problem.of("unreadable", text, entry.fault.fix), *entry.remarks)
    return entry.remarks


_NOT_SENT = "so this thread has no complete, current copy."


def too_large_for_model(name: str, revision: str, program: str) -> Problem:
    text = f"{name} is too large for this model's context or compaction limit, {_NOT_SENT}"
    return Problem.of("too-large", f"{text} {_read_it(program, '--capture', revision)}")


def cut_by_codex(name: str, revision: str, program: str) -> Problem:
    text = f"Codex cut or altered {name} (`loopx-context doctor` tells why), {_NOT_SENT}"
    return Problem.of("cut", f"{text} {_read_it(program, '--capture', revision)}")


def unconfirmed(program: str) -> Problem:
    text = "This thread's transcript is unreadable or not up to date, so delivery cannot be confirmed."
    return Problem.of("unconfirmed", f"{text} If in doubt, run: {program} read")


def withdrawn(name: str) -> Problem:
    return Problem.of("withdrawn", f"{name} is no longer delivered to this thread.")


def withdrawn_notice(name: str) -> str:
    return f"{withdrawn(name).text} Do not rely on it."


def left_the_plan(name: str) -> str:
    return printable(f"{name} was moved or deleted, or is no longer a part of this thread's plan. Do not rely on it.")


APPROVED_PLAN_ENDED = (
    "This copy of an approved plan no longer applies. Follow any plan that the user has approved since."
)


def retired(plan: str) -> Problem:
    return Problem.of("withdrawn", f"The plan {plan} was moved or deleted, so it is no longer delivered.")


def index(plans: Sequence[str], facts: Mapping[str, PlanFacts], now: float) -> str:
    """With its frame, this stays under 1,000 bytes."""
    described = [_with_facts(plan, facts.get(plan, PlanFacts()), now) for plan in plans]
    return (
        "This thread has no plan. If its work belongs to one of these, open that one and no other. It is kept in your "
        "context once you edit it, or the user names it. Unfinished plans, by last work: "
        f"{_listed(described, 650)}"
    )


def _with_facts(plan: str, facts: PlanFacts, now: float) -> str:
    """Such as "docs/plans/auth.md (3/8 done, 2 days ago)"."""
    days = int(max(0, now - facts.time) / _SECONDS_A_DAY)
    remarks = [
        f"{facts.done}/{facts.total} done" if facts.total else "",
        {0: "today", 1: "1 day ago"}.get(days, f"{days} days ago") if facts.time else "",
        "dormant" if facts.is_dormant else "",
    ]
    return f"{plan} ({', '.join(filter(None, remarks))})" if any(remarks) else plan


OPENED = "This plan is kept in your context only because you opened it"
INDEX_ENDED = "The earlier notice about the project's plans no longer applies."


def opened(plan: str) -> str:
    return f"{OPENED}: {printable(plan)}. If you only consulted it, ignore it: it is not this thread's work."


def only_named(names: Sequence[str]) -> str:
    return f"These project rules or supporting files were not sent. Read them as needed: {_listed(names, 2000)}"


def left_out(names: Sequence[str]) -> Problem:
    text = f"This model has no room for these files, and gets only their paths: {_listed(names, 2000)}"
    return Problem.of("too-large", text)


NONE_LEFT_OUT = "No file is left out any more."


def _listed(names: Sequence[str], max_bytes: int) -> str:
    shown = [printable(name) for name in names]
    count = sum(size <= max_bytes for size in accumulate(len(name.encode()) + 2 for name in shown))
    return ", ".join(shown[:count] if count == len(shown) else [*shown[:count], "…"])


def resumed(name: str) -> str:
    return printable(f"The owner resumed the Goal in {name}. It is active work again.")


def all_clear(name: str) -> str:
    return printable(
        f"The earlier notice about {name} no longer applies. Your latest copy, with the edits since, is current."
    )


def notice(problems: Iterable[Problem]) -> str:
    return " ".join(problem.text for problem in problems)


def turned_back(names: Sequence[str]) -> str:
    return (
        f"This call did not run, because you chose it without the current text of {_listed(names, 400)}. That text "
        "has now been added to your context. Read it, and make the call again if it is still right"
    )


def not_complete(unfinished: Sequence[str]) -> str:
    shown = [f"- {printable(line)}" for line in unfinished[:_MAX_UNFINISHED]]
    more = [f"- {len(unfinished) - len(shown)} more."] if len(shown) < len(unfinished) else []
    opening = "The goal was not marked complete, because a plan that its objective names is not finished:"
    closing = (
        "Finish those that are part of your objective. If they lie outside it, do not start them: "
        "just call update_goal again, and it will go through"
    )
    return "\n".join([opening, *shown, *more, closing])


def answer_waits(command: str) -> str:
    return (
        "A review of this thread has an answer that its agent has not seen. "
        f"To go on with it, in a fork of this thread as it is by then, run `{printable(command)}`."
    )


def not_delivered(reason: str) -> str:
    return f"The plan was not delivered: {quoted(reason, 2 * MAX_QUOTATION)}"


GAVE_UP = Problem(
    "unconfirmed",
    "The plan keeps failing to reach this thread, so the next attempt will be at your next prompt.",
    "run `loopx-context doctor`",
)
LOSS_NOT_NOTED = (
    "Neither Codex nor loopx-context could record this compaction, so this thread may lack its plan: "
    "free some disk space, then run /compact."
)
SHELL_TALKS = (
    "Your shell prints text when it starts, so Codex hides loopx-context's warnings, "
    "and edits to the plan reach the model only at the next prompt."
)


def system_message(warnings: Iterable[str]) -> str:
    """The one line that Codex shows to the user."""
    text = " ".join(warnings)
    if len(text) > _MAX_WARNING:
        text = f"{text[:_MAX_WARNING]}… Run `loopx-context doctor` for the rest."
    return f"loopx-context: {text}" if text else ""
