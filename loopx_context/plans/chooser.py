"""Bringing a thread's choice up to date with what it has done, and finding the files of the plans that it chose."""

from __future__ import annotations

import os
import time
from itertools import islice

from msgspec.structs import replace

from loopx_context import gate
from loopx_context.codec.frame import digest
from loopx_context.codex.thread_state import Call, ThreadState
from loopx_context.codex.transcript import activity as transcript_activity
from loopx_context.codex.transcript.records import Activity, Command, Prompt
from loopx_context.errors import ContextError, Fault
from loopx_context.plans import files, mentions, patterns
from loopx_context.plans.choice import MAX_ON_OFFER, Candidates, Chosen, PlanEvent, Prompted, Renamed, choose
from loopx_context.plans.entry import File, Problem
from loopx_context.plans.finding import find_plans
from loopx_context.plans.plan_events import PlanEvents, pointer_key
from loopx_context.plans.registry import Project
from loopx_context.plans.thread_plans import Choice, ChoiceRecord, EarlierChoice, OtherPlan, ThreadPlans
from loopx_context.store.state import State
from loopx_context.store.texts import LAST_GOOD
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

_SECONDS = 4.0
_MAX_COMMANDS = 100


class Chooser:
    def __init__(self, state: State, reader: Reader, project: Project, others: list[str], deadline: Deadline) -> None:
        self._state, self._reader, self._project, self._others = state, reader, project, others
        self._deadline = deadline.at_most(_SECONDS)
        self._found = find_plans(state, project, reader)
        self._events = PlanEvents(self._found, others)

    def _candidates(self, choice: Choice) -> Candidates:
        return self._found.candidates({plan: choice.copies.get(plan) for plan in choice.plans}, self._deadline)

    def _after(self, record: ChoiceRecord, events: list[PlanEvent], when: float) -> ChoiceRecord:
        old = record.choice
        new = choose(old, events, self._candidates(old)) if events else old
        if (new.plans, new.copies) == (old.plans, old.copies):
            return replace(record, choice=new)
        return replace(record, choice=new, earlier=(*record.earlier, EarlierChoice(when, replace(old, first_seen={}))))

    def _after_activity(self, record: ChoiceRecord, activity: Activity) -> ChoiceRecord:
        if isinstance(activity, Prompt) and activity.is_objective:
            objective = digest(activity.text.encode(errors="replace"))
            if objective == record.choice.objective:
                return record
            record = replace(record, choice=replace(record.choice, objective=objective))
        return self._after(record, self._events.of(activity, record.choice), activity.time)

    def catch_up(self, record: ChoiceRecord, end: int | None = None, until: float = float("inf")) -> ChoiceRecord:
        """`record`, after what its transcript shows up to the offset `end` and the time `until`."""
        try:
            end = os.path.getsize(record.transcript or "") if end is None else end
            found = transcript_activity.since(record.transcript or "", min(record.offset, end), end, time.time())
        except OSError:
            return record
        for number, activity in enumerate(found):
            # The gate has let the older commands pass, so they are the ones to skip.
            is_skipped = isinstance(activity, Command) and (
                number < len(found) - _MAX_COMMANDS or self._deadline.passed
            )
            if activity.time <= until and not is_skipped:
                record = self._after_activity(record, activity)
        return replace(record, offset=end)

    def advance(self, record: ChoiceRecord, call: Call, thread: ThreadState, *, is_first: bool) -> ChoiceRecord:
        """`record`, after all that has happened up to this call. With `is_first`, only the transcript tells of that."""
        now, start, scan = time.time(), record.choice, thread.scan
        copies = {plan: place for plan, place in start.copies.items() if place in self._others}
        record = replace(record, choice=replace(start, copies=copies))
        if is_first:
            record = replace(record, choice=self._at_first_sight(record.choice, thread))
        record = self._after(record, self._renames(record.choice), now)
        end = scan.offset if scan else None
        if scan and call.occasion == "guard":  # The latest response's calls have yet to do their work.
            first = transcript_activity.first_call_of_latest_response(scan.path, scan.offset)
            end = max(first.offset, record.offset) if first else end
        record = self.catch_up(record, end)
        if call.turn and call.turn != record.choice.first_turn:
            record = replace(record, choice=replace(record.choice, first_turn=None))
        if call.plan:
            record = self._after(record, [Chosen(call.plan)], now)
        transcript_lacks_it = isinstance(call.activity, Prompt) or not (scan and scan.records_commands)
        if call.activity and transcript_lacks_it:
            record = self._after_activity(record, call.activity)
        if call.occasion == "tool":  # Its prompt's hook has failed, and no transcript has the prompt.
            record = self._after(record, [] if record.choice.decided else [Prompted()], now)

        choice = replace(record.choice, first_seen=self._seen(record.choice.first_seen, now))
        candidates = self._candidates(choice)
        if not choice.decided and not choice.plans and call.is_command:  # Its first prompt can still name another.
            choice = replace(choice, plans=candidates.default)
        has_changed = choice.plans != start.plans or choice.first_seen != start.first_seen
        is_new = choice.decided and not start.decided
        if (has_changed or is_new) and (choice.decided or call.is_command) and not choice.is_tentative:
            needs_index = not choice.helper and not any(plan in candidates for plan in choice.plans)
            listed = dict(islice(candidates.by_last_work().items(), MAX_ON_OFFER)) if needs_index else {}
            first_turn = call.turn if is_new else choice.first_turn
            choice = replace(choice, on_offer=tuple(listed), facts=listed, first_turn=first_turn if listed else None)
        return replace(record, choice=choice)

    def _seen(self, first_seen: dict[str, float], now: float) -> dict[str, float]:
        keys = [*self._found.names, *map(pointer_key, self._found.pointers)]
        return {key: first_seen.get(key, now) for key in keys}

    def _at_first_sight(self, choice: Choice, thread: ThreadState) -> Choice:
        """The choice of a thread with no record: no candidate is new to it, and the plans that it holds are its own."""
        choice = replace(choice, first_seen=self._seen({}, 0.0))
        held = [self._found.plan_with(name) or name for name in thread.in_force]
        plans = tuple(dict.fromkeys(plan for plan in held if plan in (*self._found.names, *self._found.named_only)))
        return replace(choice, plans=plans, decided=True) if plans else choice

    def _renames(self, choice: Choice) -> list[PlanEvent]:
        """An event for each of its plans that has gone, where just one has appeared with the same text."""
        appeared = [name for name in self._found.names if name not in choice.first_seen]
        own = dict.fromkeys([*choice.plans, *choice.before_pin])
        gone = [plan for plan in own if plan in choice.first_seen and plan not in self._found.names]
        found: list[PlanEvent] = []
        for old in gone:
            same = [new for new in appeared if self._has_the_text_of(old, new)]
            if len(same) == 1:
                found.append(Renamed(old, same[0]))
        return found

    def _has_the_text_of(self, old: str, new: str) -> bool:
        rule, reader = self._found.rule_of(new), Reader()
        try:
            files_of_plan = rule.unrecorded.of_plan(new) if rule else []
            own = [file for file in files_of_plan if patterns.is_within(file.path, new)]
            texts = {old + file.path.removeprefix(new): (file.root, files.read(reader, file)) for file in own}
        except ContextError:
            return False
        kept = [self._state.load(LAST_GOOD.at(root, path)) == text for path, (root, text) in texts.items()]
        return bool(kept) and all(kept)

    def with_files(self, plans: ThreadPlans, call: Call, thread: ThreadState) -> ThreadPlans:
        """`plans` with the files that its choice comes to."""
        found, choice = self._found, plans.choice
        is_ready = choice.decided or call.is_command  # Before that, a standing document could take a plan's room.
        wanted: list[File] = []
        faults: list[Fault] = []
        gone = {}
        for plan in choice.plans:
            if plan in found.named_only or not (rule := found.rule_of(plan, choice.copies.get(plan))):
                continue
            try:
                wanted += rule.of_plan(plan, thread.in_force)
                had = tuple(name for name in sorted(thread.ever_held) if found.plan_with(name) == plan)
                if had and not (rule.has(plan) and rule.own_paths(plan)):
                    gone[plan] = had
            except ContextError as error:
                faults.append(Fault.of(error))
        for rule in found.rules if is_ready else []:
            try:
                if rule.rule not in self._project.below or any(map(rule.matches, choice.plans)):
                    wanted += rule.standing()
            except ContextError as error:
                faults.append(Fault.of(error))

        candidates = self._candidates(choice)
        has_plan = any(plan in candidates for plan in choice.plans)
        if is_ready and not (has_plan or gone or choice.approved):
            faults += found.pointer_faults
        plain = [goal.path for goal in self._project.goals]
        own = [file.path for file in wanted if file.role != "standing"]
        self._watch_copies([*plain, *own, *found.fixed_folders, *found.pointer_files])
        dropped = frozenset(name for name in thread.ever_held if name not in plain or name in found.named_only)
        return replace(
            plans,
            files=tuple(wanted),
            index=() if has_plan or choice.approved else tuple(plan for plan in choice.on_offer if plan in candidates),
            dropped=dropped if self._project.rules else dropped.intersection(found.named_only),
            gone=gone,
            problems=tuple(map(Problem.of_fault, [*found.faults, *faults] if is_ready else [])),
            trigger_words=self._trigger_words(choice),
            others=() if call.is_command else self._other_plans(choice),
            caches=found.summaries.writes(),
            awaits_a_prompt=not choice.decided,
        )

    def _watch_copies(self, paths: list[str]) -> None:
        """Have the gate notice when the agent writes a plan or a pointer in another checkout."""
        for checkout in [self._project.root, *self._others] if self._others else []:
            for path in paths:
                self._reader.look(gate.stamp, f"{checkout}/{path}")

    def _trigger_words(self, choice: Choice) -> tuple[str, ...]:
        found = self._found
        words = [f"{os.path.basename(other)}/{folder}" for other in self._others for folder in found.fixed_folders]
        if choice.first_turn:  # As in `cd docs/plans; cat auth.md`. The gate looks for whole paths anyway.
            words += [name for name in map(os.path.basename, choice.on_offer) if "." in name]
        if not choice.pinned:
            words += [pointer.command or "" for rule in found.rules if (pointer := rule.layout.pointer)]
            words += [os.path.basename(file) for file in found.pointer_files if not file.endswith(".md")]
        return tuple(dict.fromkeys(filter(None, words)))

    def _other_plans(self, choice: Choice) -> tuple[OtherPlan, ...]:
        found, checkouts = self._found, (self._project.root, *self._others)
        shared_folders = [folder for rule in found.rules for folder in rule.shared_folders]

        def other(plan: str) -> OtherPlan:
            path = plan.partition(".json#")[0] + ".json" if ".json#" in plan else plan
            places = tuple(f"{checkout}/{each}" for checkout in checkouts for each in (path, *shared_folders))
            return OtherPlan(mentions.last_name(plan), mentions.phrase(plan), path, places)

        plans = () if choice.pinned else (*found.names, *found.named_only)
        return tuple(other(plan) for plan in plans if plan not in choice.plans and mentions.last_name(plan))
