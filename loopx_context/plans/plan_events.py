"""From a thread's prompts and tool calls to the events that move its plan.

A patch says which files it wrote. A shell command does not, and other threads work in the same folder meanwhile. So a
command counts only if the file changed while it ran, and it also gives some sign that it was the cause.
"""

from __future__ import annotations

import os
import re

from loopx_context import gate
from loopx_context.codex.transcript.records import Activity, Command, Patch, Prompt
from loopx_context.plans import mentions, pointers
from loopx_context.plans.choice import Created, Edited, Opened, PlanEvent, PointerMoved, Prompted
from loopx_context.plans.finding import FoundPlans
from loopx_context.plans.pointers import Pointed
from loopx_context.plans.thread_plans import Choice
from loopx_context.system import commands, ospath
from loopx_context.system.reader import Reader

_CLOCK_SLACK = 0.05  # A file's clock is coarser than the transcript's.
_PATCH_SECONDS = 1.0
_SHORT_SCRIPT_SECONDS = 2.0
_PATH = re.compile(r"[\w.-]+(?:/[\w.-]*\w)+")


def pointer_key(pointed: Pointed) -> str:
    """What `Choice.first_seen` calls a pointer at its present value."""
    return f"{pointed.file} -> {pointed.plan}"


class PlanEvents:
    """Finds the events in a prompt or a tool call. `others` are the project's other checkouts."""

    def __init__(self, found: FoundPlans, others: list[str]) -> None:
        self._found, self._root, self._others = found, found.project.root, others
        self._checkouts = sorted([self._root, *others], key=len, reverse=True)  # One can lie within another.
        self._plain = [goal.path for goal in found.project.goals if goal.when == "always" and not goal.loopx]
        self._by_checkout = {self._root: found}

    def of(self, activity: Activity, choice: Choice) -> list[PlanEvent]:
        match activity:
            case Prompt():
                return self._of_prompt(activity, choice)
            case Patch():
                return self._of_patch(activity, choice)
            case Command():
                return [*self._opened_by(activity, choice), *self._of_command(activity, choice)]

    def _found_in(self, checkout: str) -> FoundPlans:
        if checkout not in self._by_checkout:
            self._by_checkout[checkout] = self._found.in_checkout(checkout)
        return self._by_checkout[checkout]

    def _place(self, path: str) -> tuple[str, str]:
        """The checkout that `path` lies in, and the path from there. Both are empty for a path elsewhere."""
        folder, name = os.path.split(ospath.normpath(ospath.join(self._root, path)))
        real = ospath.join(ospath.realpath(folder), name)
        for checkout in self._checkouts:
            if inside := Reader().relative(real, checkout):
                return checkout, ospath.as_on_disk(checkout, inside)
        return "", ""

    def _other(self, checkout: str) -> str | None:
        return None if checkout == self._root else checkout

    def _of_prompt(self, prompt: Prompt, choice: Choice) -> list[PlanEvent]:
        found, text = self._found, ospath.with_slashes(prompt.text).partition(mentions.RUN_MARK)[0]
        named = [*mentions.named(text, (*found.names, *found.named_only), [os.path.basename(self._root)])]
        named += [plan for rule in found.rules for plan in pointers.in_prompt(rule, text)]
        plans = [plan for plan in named if self._was_there(plan, prompt, choice) and found.own_paths(plan)]
        copies: list[PlanEvent] = []
        for other in self._others:
            start = f"{os.path.basename(other)}/"
            for plan in self._found_in(other).names if start in text else ():
                if commands.has_name(text, start + plan):
                    plans.append(plan)
                    copies.append(Edited(plan, other))
        names_one_to_write = any(found.rule_of(path) for path in _PATH.findall(text)[:100] if path not in found.names)
        needs_no_default = names_one_to_write or bool(mentions.by_phrase(text, found.names))
        return [Prompted(tuple(plans), needs_no_default), *([] if choice.helper else copies)]

    def _was_there(self, plan: str, prompt: Prompt, choice: Choice) -> bool:
        """Whether the prompt can have meant `plan`. It may be read long after it was typed, with newer plans about."""
        stamp = gate.stamp(f"{self._root}/{plan}")
        since = min(choice.first_seen.get(plan, float("inf")), stamp[0] / 1e9 if stamp else 0)
        return since <= prompt.time + _CLOCK_SLACK or plan in prompt.text

    def _of_patch(self, patch: Patch, choice: Choice) -> list[PlanEvent]:
        found, started = self._found, patch.time - _PATCH_SECONDS
        written = [place for place in map(self._place, patch.written) if place[0]]
        added = {self._place(path) for path in patch.added}
        events: list[PlanEvent] = []
        for checkout, path in written:
            other = self._other(checkout)
            if path in self._plain or path in found.named_only:
                events.append(Edited(path, other, is_plain_goal=path in self._plain))
            tags = [name for name in found.names if name.startswith(f"{path}#")]
            for plan in tags or filter(None, [found.plan_with(path)]):
                # Where one file has several plans, the patch does not tell which of them it changed.
                own = {(checkout, each) for each in found.own_paths(plan, other)} if len(tags) <= 1 else set()
                added_all_its_files = bool(own) and own <= added
                if added_all_its_files or (not other and _is_new(plan, choice, started)):
                    events.append(Created(plan, other))
                elif (checkout, path) in own:
                    events.append(Edited(plan, other))
        for checkout in dict.fromkeys(checkout for checkout, _ in written):
            for pointed in self._found_in(checkout).pointers:
                if (checkout, pointed.file) in written and _has_moved(pointed, choice, started, by_name=True):
                    events.append(PointerMoved(pointed.plan, self._other(checkout)))
        return events

    def _opened_by(self, command: Command, choice: Choice) -> list[PlanEvent]:
        if not choice.first_turn:
            return []
        places = [self._place(ospath.join(command.folder, path)) for path in commands.opened_paths(command.text)]
        paths = [path for checkout, path in places if checkout == self._root]
        owners = {self._found.plan_with(path) for path in paths}
        plans = tuple(plan for plan in choice.on_offer if plan in owners or plan.partition("#")[0] in paths)
        return [Opened(plans)] if plans else []

    def _of_command(self, command: Command, choice: Choice) -> list[PlanEvent]:
        writing = commands.writing_part(command.text)
        if not writing:
            return []
        ran_in, _ = self._place(command.folder)
        visited = [each for each in self._checkouts if each == ran_in or os.path.basename(each) in command.text]
        return [event for checkout in visited for event in self._of_command_in(checkout, command, writing, choice)]

    def _of_command_in(self, checkout: str, command: Command, writing: str, choice: Choice) -> list[PlanEvent]:
        found, other = self._found_in(checkout), self._other(checkout)
        hints = f"{command.folder}\n{command.text}"
        is_the_tool = any(word in writing for rule in found.rules for word in rule.layout.commands)
        is_short = command.time - command.started < _SHORT_SCRIPT_SECONDS

        def is_named(plan: str) -> bool:
            if mentions.last_name(plan) not in hints:
                return False
            names = [plan.rpartition("/")[2].rpartition("#")[2], *map(os.path.basename, found.own_paths(plan))]
            return any(commands.has_name(writing, name) for name in names)

        def may_have_made(plan: str) -> bool:
            return is_the_tool or (is_short and commands.gives_a_script(writing, mentions.last_name(plan)))

        def has_changed(plan: str) -> bool:
            return any(_changed_during(f"{checkout}/{path}", command) for path in (plan, *found.own_paths(plan)))

        events: list[PlanEvent] = []
        for plan in (*self._plain, *found.named_only, *found.names):
            is_new = plan in found and _is_new(plan, choice, command.started)
            # The shell may have made up the name, as in docs/plans/$(date +%F).md.
            is_made_here = is_new and (is_named(plan) or may_have_made(plan) or _builds_a_name(plan, command))
            if is_made_here and has_changed(plan):
                events.append(Created(plan, other))
            elif is_named(plan) and has_changed(plan):
                events.append(Edited(plan, other, is_plain_goal=plan in self._plain))
        for pointed in found.pointers:
            by_name = commands.has_name(writing, os.path.basename(pointed.file))
            has_sign = by_name or may_have_made(pointed.plan or "")
            has_moved = _has_moved(pointed, choice, command.started, by_name=by_name)
            if has_sign and has_moved and _changed_during(f"{checkout}/{pointed.file}", command):
                events.append(PointerMoved(pointed.plan, other))
        return events


def _builds_a_name(plan: str, command: Command) -> bool:
    start = f"{os.path.dirname(plan)}/"
    return start in command.text and re.search(rf"{re.escape(start)}[\w.-]*\"?[$`]", command.text) is not None


def _is_new(key: str, choice: Choice, started: float) -> bool:
    """Whether the thread had not seen it before this tool call. Another hook may run while the call does."""
    return key not in choice.first_seen or choice.first_seen[key] >= started


def _has_moved(pointed: Pointed, choice: Choice, started: float, *, by_name: bool) -> bool:
    """Whether this write chooses a plan. One on purpose does, even of the same value; but STATE.md is also a log."""
    is_on_purpose = by_name and not pointed.file.endswith(".md")
    return is_on_purpose or _is_new(pointer_key(pointed), choice, started)


def _changed_during(path: str, command: Command) -> bool:
    stamp = gate.stamp(path)
    return stamp is not None and command.started - _CLOCK_SLACK <= stamp[0] / 1e9 <= command.time + _CLOCK_SLACK
