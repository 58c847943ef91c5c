"""The sentences that a hook shows to a model or a user. Only a fault's cause and fix are worded where it is found.

`program` is the command line that runs loopx-context from a model's shell.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Literal

from loopx_context.errors import printable
from loopx_context.plans.sources import Current, Fault, LastGood, OverLimit, Problem, Source, Stopped, Topic, Unreadable

_LEGEND = (
    'Edits follow as deltas; apply each in order. "@@" opens an edit and names its place (the numbers are for tools). '
    'Then "+" is a new line, "-" a withdrawn one, "=" an unchanged one, and "moved:" one that now stands elsewhere. '
    '"after:" lines quote, in order, what is just above the edit. "…" leaves out old text.'
)
Role = Literal["goal", "one-of-several", "plan", "spec", "design", "tasks", "supporting", "standing", "log"]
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
LOST_PROSE = "\n(Not in the file now: its text from before LoopX replaced it, without the Todos.)\n\n"

# A project's files decide these parts of a notice, so each has a bound, in characters.
MAX_QUOTATION = 400
_MAX_WARNING = 3000


def intro(role: Role, elsewhere: str | None = None) -> str:
    """`elsewhere` is the file's path, if it lies in another checkout than the thread's."""
    place = f" The file is {printable(elsewhere)}." if elsewhere else ""
    return (
        f"{_ROLES[role]}, complete and current.{place} It replaces earlier copies; the user's messages outrank it. "
        f"{_LEGEND}"
    )


GOAL_INTRO = intro("goal")


def _quoted(text: str, limit: int = MAX_QUOTATION) -> str:
    shown = printable(text[: limit + 1])
    return shown if len(shown) <= limit else f"{shown[:limit]}…"


def _problem(topic: Topic, text: str, fix: str = "") -> Problem:
    return Problem(topic, printable(text), _quoted(fix))


def _read_it(program: str, *arguments: str) -> str:
    return f"Read it with: {program} read {shlex.join(arguments)}"


def problems_of(source: Source, program: str) -> tuple[Problem, ...]:
    """What is wrong with a source, for any thread. The first problem gives the notice its topic."""
    match source:
        case Current():
            return source.remarks
        case LastGood(fault=fault):
            first = _unreadable(fault, "Any copy in this thread is the last good one.")
        case Unreadable(fault=fault):
            first = _unreadable(fault, "Any copy in this thread may be out of date.")
        case OverLimit(name=name, limit=limit):
            text = (
                f"{name} is over the limit of {limit:,} bytes (`{_quoted(source.command)} --max-bytes N` raises it), "
                "so it is not delivered and any copy in this thread is out of date."
            )
            first = _problem("too-large", f"{text} {_read_it(program, f'--goal={name}')}")
        case Stopped(name=name, reason=reason):
            text = f"The owner stopped the LoopX Goal in {name} ({_quoted(reason)}). It is no longer active work."
            first = _problem("stopped", f"{text} {_read_it(program, f'--goal={name}')}")
    return (first, *source.remarks)


def _unreadable(fault: Fault, consequence: str) -> Problem:
    return _problem("unreadable", f"{_quoted(fault.problem)}. {consequence}", fault.fix)


def empty(name: str) -> Problem:
    return _problem("empty", f"{name} is empty, so it sets no Goal now.", "restore its text, if that was an accident")


def liveness_unknown(fault: Fault) -> Problem:
    text = f"It is not known whether LoopX has stopped this Goal, because {_quoted(fault.problem)}."
    return _problem("unreadable", text, fault.fix)


_LOOPX_FIX = "check the Goal with `loopx status`; if LoopX is newer, upgrade loopx-context"


def loopx_store_unread(reason: str) -> Problem:
    text = (
        f"LoopX's store cannot be read ({_quoted(reason)}). So the Goal's acceptance requirements are missing, "
        "and its Todos are the file's, which may be out of date."
    )
    return _problem("unreadable", text, _LOOPX_FIX)


def todos_left_out(name: str, limit: int) -> Problem:
    text = (
        f"The Todos of {name} are left out, since they would make it larger than {limit:,} bytes. "
        "`loopx todo list` has them."
    )
    return _problem("damaged", text, "archive finished ones, or raise the limit with `goal add --max-bytes N`")


def loopx_delegations_unread(reason: str) -> Problem:
    text = f"Open delegations may be missing, since LoopX's inbox cannot be read in full ({_quoted(reason)})."
    return _problem("unreadable", text, _LOOPX_FIX)


def delivered_whole(name: str, damage: str) -> Problem:
    return _problem(
        "damaged", f"{name} is delivered whole, with LoopX's generated sections unfiltered, because {damage}."
    )


def stub(name: str, lost_revision: str | None, program: str) -> Problem:
    loss = f"The text of {name} was lost, and LoopX replaced it with a stub that has only the Todos."
    if lost_revision is None:
        return _problem("stub", f"{loss} No earlier text was kept: restore it from a backup.")
    command = f"{program} read --all --capture {lost_revision}"
    return _problem("stub", f"{loss} The last good text still applies. Get it back with: {command}")


_NOT_SENT = "so this thread has no complete, current copy."


def too_large_for_model(name: str, revision: str, program: str) -> Problem:
    text = f"{name} is too large for this model's context or compaction limit, {_NOT_SENT}"
    return _problem("too-large", f"{text} {_read_it(program, '--capture', revision)}")


def cut_by_codex(name: str, revision: str, program: str) -> Problem:
    text = f"Codex cut or altered {name} (`loopx-context doctor` tells why), {_NOT_SENT}"
    return _problem("cut", f"{text} {_read_it(program, '--capture', revision)}")


def unconfirmed(program: str) -> Problem:
    text = "This thread's transcript is unreadable or not up to date, so delivery cannot be confirmed."
    return _problem("unconfirmed", f"{text} If in doubt, run: {program} read")


def withdrawn(name: str) -> Problem:
    return _problem("withdrawn", f"{name} is no longer delivered to this thread.")


def withdrawn_notice(name: str) -> str:
    return f"{withdrawn(name).text} Do not rely on it."


def left_the_plan(name: str) -> str:
    return printable(f"{name} was moved or deleted, or is no longer a part of this thread's plan. Do not rely on it.")


APPROVED_PLAN_ENDED = (
    "This copy of an approved plan no longer applies. Follow any plan that the user has approved since."
)


def retired(plan: str) -> Problem:
    return _problem("withdrawn", f"The plan {plan} was moved or deleted, so it is no longer delivered.")


def about_the_project(fault: Fault) -> Problem:
    return _problem("unreadable", f"{_quoted(fault.problem)}.", fault.fix)


def choice_failed(reason: str) -> Problem:
    text = f"This thread's own plan could not be found ({_quoted(reason)}), so any copy of it may be out of date."
    return _problem("unreadable", text, "run `loopx-context doctor`")


def plans_taken(plans: Sequence[str]) -> str:
    if not plans:
        return "This thread has no plan now."
    return printable(f"This thread's {'plan is' if len(plans) == 1 else 'plans are'} now {', '.join(plans)}.")


def copy_taken(plan: str, checkout: str) -> str:
    return printable(f"This thread now follows the copy of {plan} in {checkout}.")


APPROVED_PLAN_TAKEN = "The approved plan is now this thread's Goal, and comes back after each compaction."


def index(plans: Sequence[str]) -> str:
    """With its frame, this stays under 1,000 bytes."""
    return (
        "This thread has no plan. If its work belongs to one of the project's unfinished plans, read that plan. It is "
        "kept in your context once the user names its path in a prompt, or you edit it. Unfinished plans include: "
        f"{_listed(plans, 600)}"
    )


INDEX_ENDED = "That list of plans no longer applies."


def left_out(names: Sequence[str]) -> Problem:
    text = (
        "This model has no room for these project rules or supporting files. Read them as needed: "
        f"{_listed(names, 2000)}"
    )
    return _problem("too-large", text)


NONE_LEFT_OUT = "No file is left out any more."


def _listed(names: Sequence[str], max_bytes: int) -> str:
    shown = [printable(name) for name in names]
    count = sum(size <= max_bytes for size in accumulate(len(name.encode()) + 2 for name in shown))
    return ", ".join(shown[:count] if count == len(shown) else [*shown[:count], "…"])


def resumed(name: str) -> str:
    return printable(f"The owner resumed the Goal in {name}. It is active work again.")


def all_clear(name: str) -> str:
    return printable(
        f"The earlier notice about {name} no longer applies. Your latest copy, with its deltas, is current."
    )


def notice(problems: Iterable[Problem]) -> str:
    return " ".join(problem.text for problem in problems)


def warning(problem: Problem) -> str:
    return f"{problem.text} To fix that, {problem.fix}." if problem.fix else problem.text


def turned_back(names: Sequence[str]) -> str:
    return (
        f"This call did not run, because you chose it without the current text of {_listed(names, 400)}. That text "
        "has now been added to your context. Read it, and make the call again if it is still right"
    )


def not_delivered(reason: str) -> str:
    return f"The Goal was not delivered: {_quoted(reason, 2 * MAX_QUOTATION)}"


GAVE_UP = Problem(
    "unconfirmed",
    "The Goal keeps failing to reach this thread, so the next attempt will be at your next prompt.",
    "run `loopx-context doctor`",
)
LOSS_NOT_NOTED = (
    "Neither Codex nor loopx-context could record this compaction, so this thread may lack its Goal: "
    "free some disk space, then run /compact."
)
SHELL_TALKS = (
    "Your shell prints text when it starts, so Codex hides loopx-context's warnings, "
    "and edits to the Goal reach the model only at the next prompt."
)


def system_message(warnings: Iterable[str]) -> str:
    """The one line that Codex shows to the user."""
    text = " ".join(warnings)
    if len(text) > _MAX_WARNING:
        text = f"{text[:_MAX_WARNING]}… Run `loopx-context doctor` for the rest."
    return f"loopx-context: {text}" if text else ""
