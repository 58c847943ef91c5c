"""The decision table: what each document needs, given what the thread holds.

The first row that fits decides.

| The source is           | And                                    | The thread is sent       |
|-------------------------|----------------------------------------|--------------------------|
| stopped, or over limit  |                                        | no text                  |
| unreadable              |                                        | nothing; its copy stands |
| current, or last good   | the thread holds just that             | nothing                  |
|                         | it does not fit the model              | no text                  |
|                         | Codex has cut it before                | no text                  |
|                         | the thread holds no copy               | the full text            |
|                         | the thread holds another revision      | a delta or the full text |

Then, for any problem or unapproved change, the thread is sent a notice unless that very notice stands; and an all-clear
when all have gone. A document that it holds, and that has no source any more, is withdrawn. Standing and supporting
documents that do not fit share one notice, and a thread with no plan gets the index of plans.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec import encode
from loopx_context.codec.encode import Document
from loopx_context.codec.replay import ALL_CLEAR, Held, Notice
from loopx_context.codex.memory import Memory
from loopx_context.codex.transcript.history import MAX_FAILURES, History
from loopx_context.delivery import wording
from loopx_context.delivery.room import Room, too_large
from loopx_context.delivery.situation import Call, Decision, Situation, Standing, Step
from loopx_context.plans.documents import APPROVED_PLAN, INDEX, LEFT_OUT, is_answer
from loopx_context.plans.sources import Current, LastGood, OverLimit, Problem, Source, Stopped, Topic, document_of


class Outcome(Struct, frozen=True):
    steps: tuple[Step, ...]
    problems: tuple[Problem, ...]  # For the user.
    standings: tuple[Standing, ...]

    def as_decision(self, call: Call, memory: Memory) -> Decision:
        untold = [each for each in self.problems if call.is_command or each.text not in memory.warned]
        memory = replace(memory, warned=frozenset(problem.text for problem in self.problems))
        return Decision(memory, self.steps, tuple(dict.fromkeys(map(wording.warning, untold))), self.standings)


def look_up(situation: Situation, history: History, room: Room, *, deltas: bool = True) -> Outcome:
    """Without `deltas`, a change is sent as a full text."""
    on_offer = [document for source in situation.sources if (document := _text_on_offer(source))]
    unfit = too_large(on_offer, history.holdings, room, history.ever_held)
    notices = history.holdings.notices
    left_out = [each.name for each in on_offer if each.gives_way and each.name in unfit - history.maybe_held]
    steps: list[Step] = []
    told = list(situation.planning.problems)
    standings: list[Standing] = []
    for source in situation.sources:
        if source.name in left_out:
            standings.append(Standing(source.name, "none", None, "too-large", ()))
            continue
        held = history.holdings.documents.get(source.name)
        problems = wording.problems_of(source, situation.program)
        withheld: Topic | None = None
        match _row(situation, history, source, room, source.name in unfit, deltas):
            case Step() as step:
                steps.append(step)
            case Problem() as reason:
                problems, withheld = (*problems, reason), reason.topic
            case None if isinstance(source, Stopped | OverLimit):
                withheld = problems[0].topic
        steps += _notices(source, (*problems, *_unapproved(situation, source)), notices.get(source.name))
        told += problems
        standings.append(
            Standing(source.name, _holds(source, held), held.revision if held else None, withheld, problems)
        )
    for name in _withdrawn(situation, history):
        text, problems = _withdrawal(situation, name)
        steps += _notify(name, "withdrawn", text, notices.get(name))
        told += problems
    steps += _index(situation.planning.index, notices.get(INDEX)) + _left_out(left_out, notices.get(LEFT_OUT))
    if left_out:
        told.append(wording.left_out(left_out))
    return Outcome(tuple(steps), tuple(told), tuple(standings))


def _text_on_offer(source: Source) -> Document | None:
    return source.document if isinstance(source, Current | LastGood) else None


def _row(
    situation: Situation, history: History, source: Source, room: Room, is_too_large: bool, deltas: bool
) -> Step | Problem | None:
    """The step for a document's text, or the problem that holds the text back."""
    name = source.name
    held = history.holdings.documents.get(name)
    document = _text_on_offer(source)
    if isinstance(source, Stopped | OverLimit):
        return None
    if document is None:
        return Step(name, "unchanged", held.revision) if held else None
    if held and held.text == document.text:
        return Step(name, "unchanged", held.revision)
    revision = document.revision
    if is_too_large:
        return wording.too_large_for_model(name, revision, situation.program)
    # A new session may have repaired hooks, and `deliver` needs none.
    tries_again = situation.call.occasion in ("start", "deliver")
    if history.failures.get(revision, 0) >= MAX_FAILURES and not tries_again:
        return wording.cut_by_codex(name, revision, situation.program)
    if held is None:
        return Step(name, history.loss, revision, encode.full(document))
    if not deltas or name == APPROVED_PLAN:
        return Step(name, "changed", revision, encode.full(document))
    capture, change = encode.change(held, document, room.for_deltas(name, history.holdings))
    return Step(name, change, revision, capture)


def _unapproved(situation: Situation, source: Source) -> tuple[Problem, ...]:
    """This is for the model alone. The user is warned once for the project, not once in each thread."""
    watch = situation.watches.get(source.name)
    if not watch or not watch.chronicle.unapproved or isinstance(source, Stopped):
        return ()
    from loopx_context.changes import change_wording  # Few calls need it.

    return (Problem("unapproved", change_wording.notice(source.name, watch.chronicle.unapproved, situation.program)),)


def _notices(source: Source, problems: tuple[Problem, ...], standing: Notice | None) -> list[Step]:
    name = source.name
    steps = []
    is_live = not isinstance(source, Stopped) and not source.may_be_stopped
    if standing and standing.topic == "stopped" and is_live:
        steps.append(_all_clear(name, wording.resumed(name)))
    elif standing and not problems:
        steps.append(_all_clear(name, wording.all_clear(name)))
    if problems:
        steps += _notify(name, problems[0].topic, wording.notice(problems), standing)
    return steps


def _notify(name: str, topic: Topic, text: str, standing: Notice | None) -> list[Step]:
    if standing == Notice(topic, text.encode()):
        return []
    return [Step(name, topic, None, encode.notice(name, topic, text))]


def _all_clear(name: str, text: str) -> Step:
    return Step(name, "ok", None, encode.notice(name, ALL_CLEAR, text))


def _index(plans: tuple[str, ...], standing: Notice | None) -> list[Step]:
    """It is not kept up to date, or each thread would pay for the plans that others make."""
    if standing:
        return [] if plans else [_all_clear(INDEX, wording.INDEX_ENDED)]
    return _notify(INDEX, "index", wording.index(plans), None) if plans else []


def _left_out(names: list[str], standing: Notice | None) -> list[Step]:
    if names:
        return _notify(LEFT_OUT, "too-large", wording.left_out(names).text, standing)
    return [_all_clear(LEFT_OUT, wording.NONE_LEFT_OUT)] if standing else []


def _withdrawal(situation: Situation, name: str) -> tuple[str, tuple[Problem, ...]]:
    """What the model is told, and the user. Of a plan's end, the user has had one line already."""
    if name == APPROVED_PLAN:
        return wording.APPROVED_PLAN_ENDED, ()
    if name in situation.planning.dropped:
        return wording.left_the_plan(name), ()
    return wording.withdrawn_notice(name), (wording.withdrawn(name),)


def _withdrawn(situation: Situation, history: History) -> list[str]:
    if situation.planning.has_failed:
        return []
    standing = situation.not_for_subagents.union(source.name for source in situation.sources)
    return sorted(name for name in history.maybe_held - standing if not is_answer(name))


def _holds(source: Source, held: Held | None) -> Literal["current", "last-good", "stale", "none"]:
    if held is None:
        return "none"
    document = document_of(source)
    if document is None or document.text != held.text:
        return "stale"
    return "last-good" if isinstance(source, LastGood) else "current"
