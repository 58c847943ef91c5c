"""The decision table: what each document needs, given what the thread holds.

The first row that fits decides.

| The entry is            | And                                    | The thread is sent       |
|-------------------------|----------------------------------------|--------------------------|
| stopped, or over limit  |                                        | no text                  |
| unreadable              |                                        | nothing; its copy stands |
| current, or last good   | the thread holds just that             | nothing                  |
|                         | it does not fit the model              | no text                  |
|                         | Codex has cut it before                | no text                  |
|                         | the thread holds no copy               | the full text            |
|                         | the thread holds another revision      | a delta or the full text |

A thread holds its own patches too. But a delta applies to what the captures alone give, so after such patches another
delta goes first, which only repeats them.

Then, for any problem or unapproved change, the thread is sent a notice unless that very notice stands; and an all-clear
when all have gone. A document that it holds, and that has no entry any more, is withdrawn. Standing and supporting
documents that do not fit, or are not needed, share one notice. A thread with no plan gets the index of plans.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec import encode
from loopx_context.codec.encode import Document
from loopx_context.codec.replay import ALL_CLEAR, Held, Notice
from loopx_context.codex.thread_state import Memory
from loopx_context.codex.transcript.history import MAX_FAILURES, History
from loopx_context.codex.transcript.records import is_answer
from loopx_context.delivery import authors, wording
from loopx_context.delivery.room import Room, too_large
from loopx_context.delivery.situation import Decision, Holding, Reason, Situation, Step
from loopx_context.plans.documents import APPROVED_PLAN, INDEX, LEFT_OUT
from loopx_context.plans.entry import Entry, Problem, Topic
from loopx_context.plans.thread_plans import ThreadPlans


class Outcome(Struct, frozen=True):
    steps: tuple[Step, ...]
    problems: tuple[Problem, ...]  # For the user.
    holdings: tuple[Holding, ...]

    def as_decision(self, situation: Situation, memory: Memory) -> Decision:
        call, steps = situation.call, self.steps
        untold = [each.warning for each in self.problems if call.is_command or each.text not in memory.warned]
        if not situation.can_remember and call.occasion not in ("start", "recovery"):
            # Unremembered, they would be repeated at every call. So they come only with a text.
            untold = untold if any(step.capture for step in steps) else []
        memory = replace(memory, warned=frozenset(problem.text for problem in self.problems))
        return Decision(memory, steps, tuple(dict.fromkeys(untold)), self.holdings)


def may_send(entries: list[Entry], plans: ThreadPlans, history: History | None) -> bool:
    """False only where it is plain that no row sends anything: the thread holds each text, and nothing is amiss."""
    if history is None or history.doubted or history.holdings.notices or plans.index or plans.choice.is_tentative:
        return True
    if any(entry.is_only_named for entry in entries):
        return True
    offered = [entry for entry in entries if entry.is_offered]
    if any(e.condition != "current" or e.remarks or (e.chronicle and e.chronicle.unapproved) for e in offered):
        return True
    held, texts = history.holdings.documents, {entry.name: entry.text for entry in offered}
    return held.keys() != texts.keys() or not all(held[name].is_sure_of(text) for name, text in texts.items())


def look_up(
    situation: Situation, history: History, room: Room, *, deltas: bool = True, remarks: tuple[Problem, ...] = ()
) -> Outcome:
    """What each document needs. Without `deltas`, changes are full texts. `remarks` join the first one's problems."""
    on_offer = {entry.name: document for entry in situation.offered if (document := _to_send(entry))}
    unfit = too_large(on_offer.values(), history.holdings, room, history.ever_held)
    notices = history.holdings.notices
    left_out = [name for name, each in on_offer.items() if each.gives_way and name in unfit - history.maybe_held]

    steps: list[Step] = []
    told = [*situation.plans.problems, *_retired(situation)]
    holdings: list[Holding] = []
    for number, entry in enumerate(situation.offered):
        name, held = entry.name, history.holdings.documents.get(entry.name)
        if name in left_out:
            holdings.append(Holding(name, "none", None, "too-large", ()))
            continue
        problems = wording.problems_of(entry, situation.program) + (remarks if number == 0 else ())
        withheld: Topic | None = None
        if entry.condition in ("stopped", "over-limit"):
            withheld = problems[0].topic
        elif name not in on_offer:
            steps += [Step(name, "unchanged", held.revision)] if held else []
        elif isinstance(row := _row(situation, history, entry, on_offer[name], room, name in unfit, deltas), list):
            steps += row
        else:
            problems, withheld = (*problems, row), row.topic
        steps += _notices(entry, (*problems, *_unapproved(situation, entry)), notices.get(name))
        told += problems
        holdings.append(Holding(name, _holds(entry, held), held.revision if held else None, withheld, problems))

    for name in _withdrawn(situation, history):
        text, problems = _withdrawal(situation, name)
        steps += _notify(name, "withdrawn", text, notices.get(name))
        told += problems
    steps += _index(situation, notices.get(INDEX)) + _left_out(
        [*left_out, *(entry.name for entry in situation.entries if entry.is_only_named)], notices.get(LEFT_OUT)
    )
    if left_out:
        told.append(wording.left_out(left_out))
    return Outcome(tuple(steps), tuple(told), tuple(holdings))


def _to_send(entry: Entry) -> Document | None:
    file = entry.file
    if entry.text is None or entry.condition == "stopped":
        return None
    if file is None:
        return wording.document(entry.name, entry.text)
    return wording.document(entry.name, entry.text, file.role, f"{file.root}/{file.path}" if file.elsewhere else None)


def _row(
    situation: Situation,
    history: History,
    entry: Entry,
    document: Document,
    room: Room,
    is_too_large: bool,
    deltas: bool,
) -> list[Step] | Problem:
    """The steps for a document's text, or the problem that holds the text back."""
    name = document.name
    held = history.holdings.documents.get(name)
    if held and _has_patched_a_namesake(held, entry):
        history, held = replace(history, loss="unverified"), None
    if held and held.is_sure_of(document.text):
        return [Step(name, "unchanged", held.revision)]
    revision = document.revision
    if is_too_large:
        return wording.too_large_for_model(name, revision, situation.program)
    # A new session may have repaired hooks, and `deliver` needs none.
    tries_again = situation.call.occasion in ("start", "deliver")
    if history.failures.get(revision, 0) >= MAX_FAILURES and not tries_again:
        return wording.cut_by_codex(name, revision, situation.program)
    reason: Reason = "changed" if held else history.loss
    if held and deltas and name != APPROVED_PLAN:
        remark = authors.of_delta(entry, held, situation.thread.lineage)
        steps = changes_from(held, document, room.for_deltas(name, history.holdings), remark)
        if steps[-1].kind == "delta":
            return steps
        reason = steps[-1].reason
    whole = encode.full(replace(document, intro=document.intro + authors.of_full_text(entry)))
    return [Step(name, reason, revision, whole)]


def _has_patched_a_namesake(held: Held, entry: Entry) -> bool:
    """As a thread in `pkg` can with pkg/PLAN.md. A transcript does not say where the project's root is."""
    if not (held.own and entry.file):
        return False
    root, own_path = entry.file.root, f"{entry.file.root}/{entry.file.path}"
    return any(path.startswith(f"{root}/") and path != own_path for path in held.own.paths)


def changes_from(held: Held, document: Document, room: float, remark: str = "") -> list[Step]:
    """The deltas that lead from `held` to `document`; or one full text, if either of them would be that."""
    name, steps = document.name, []
    if held.own:
        capture, change = encode.change(held.by_captures, replace(document, text=held.text), room, authors.NOTHING_NEW)
        if capture.kind == "full":
            return [Step(name, change, document.revision, encode.full(document))]
        steps.append(Step(name, "own-patches", held.revision, capture))
        if held.text == document.text:
            return steps
    capture, change = encode.change(held, document, room, remark or (authors.NEW if steps else ""))
    return [*(steps if capture.kind == "delta" else []), Step(name, change, document.revision, capture)]


def _retired(situation: Situation) -> list[Problem]:
    """The plans that seemed gone, and still are after the wait for saves that were under way."""
    present = {entry.name for entry in situation.offered}
    return [wording.retired(plan) for plan, names in situation.plans.gone.items() if present.isdisjoint(names)]


def _unapproved(situation: Situation, entry: Entry) -> tuple[Problem, ...]:
    """The notice of unapproved changes. It is for the model alone: the user is warned once for the whole project."""
    if not entry.chronicle or not entry.chronicle.unapproved or entry.condition == "stopped":
        return ()
    from loopx_context.changes import change_wording  # Few calls need it.

    return (Problem("unapproved", change_wording.notice(entry.name, entry.chronicle.unapproved, situation.program)),)


def _notices(entry: Entry, problems: tuple[Problem, ...], earlier: Notice | None) -> list[Step]:
    name = entry.name
    steps = []
    is_live = entry.condition != "stopped" and not entry.may_be_stopped
    if earlier and earlier.topic == "stopped" and is_live:
        steps.append(_all_clear(name, wording.resumed(name)))
    elif earlier and not problems:
        steps.append(_all_clear(name, wording.all_clear(name)))
    if problems:
        steps += _notify(name, problems[0].topic, wording.notice(problems), earlier)
    return steps


def _notify(name: str, topic: Topic, text: str, earlier: Notice | None) -> list[Step]:
    if earlier == Notice(topic, text.encode()):
        return []
    return [Step(name, topic, None, encode.notice(name, topic, text))]


def _all_clear(name: str, text: str) -> Step:
    return Step(name, "ok", None, encode.notice(name, ALL_CLEAR, text))


def _index(situation: Situation, earlier: Notice | None) -> list[Step]:
    """The index of plans, or its end. It is never updated, or each thread would pay for others' new plans."""
    plans, choice = situation.plans.index, situation.plans.choice
    if choice.is_tentative:
        return _notify(INDEX, "index", wording.opened(choice.plans[0]), earlier)
    if earlier and not (plans and earlier.text.startswith(wording.OPENED.encode())):
        return [] if plans else [_all_clear(INDEX, wording.INDEX_ENDED)]
    return _notify(INDEX, "index", wording.index(plans, choice.facts, situation.now), earlier) if plans else []


def _left_out(names: list[str], earlier: Notice | None) -> list[Step]:
    if names:
        return _notify(LEFT_OUT, "too-large", wording.only_named(names), earlier)
    return [_all_clear(LEFT_OUT, wording.NONE_LEFT_OUT)] if earlier else []


def _withdrawal(situation: Situation, name: str) -> tuple[str, tuple[Problem, ...]]:
    """What the model is told, and the user. Of a plan's end, the user has had one line already."""
    if name == APPROVED_PLAN:
        return wording.APPROVED_PLAN_ENDED, ()
    if name in situation.plans.dropped:
        return wording.left_the_plan(name), ()
    return wording.withdrawn_notice(name), (wording.withdrawn(name),)


def _withdrawn(situation: Situation, history: History) -> list[str]:
    if situation.plans.has_failed:
        return []
    # A subagent may have inherited what is not for subagents, and that is not wrong.
    kept_back = [entry for entry in situation.entries if situation.thread.subagent and not entry.for_subagents]
    in_force = {entry.name for entry in (*situation.offered, *kept_back)}
    return sorted(name for name in history.maybe_held - in_force if not is_answer(name))


def _holds(entry: Entry, held: Held | None) -> Literal["current", "last-good", "stale", "none"]:
    if held is None:
        return "none"
    if entry.text != held.text:
        return "stale"
    return "last-good" if entry.condition == "last-good" else "current"
