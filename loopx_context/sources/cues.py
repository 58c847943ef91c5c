"""From a thread's prompts and tool calls to the cues that move its plan.

A patch says which files it wrote. A shell command does not, and other threads work in the same folder meanwhile. So a
command counts only if the file changed while it ran, and it also gives some sign that it was the cause.
"""

from __future__ import annotations

import os

from loopx_context import gate
from loopx_context.core import commands, mentions, patterns
from loopx_context.core.choice import Choice, Created, Cue, Edited, PointerMoved, Prompted
from loopx_context.core.records import Activity, Command, Patch, Prompt
from loopx_context.sources.pointers import Pointed
from loopx_context.sources.shelf import Shelf

_START_SLACK = 1.0  # Codex notes a command's start only once it has been running for a moment.
_END_SLACK = 0.05
_SHORT_SCRIPT_SECONDS = 2.0


def pointer_key(pointed: Pointed) -> str:
    """For `Choice.first_seen`."""
    return f"{pointed.file} -> {pointed.plan}"


class Cues:
    """`others` are the project's other checkouts."""

    def __init__(self, shelf: Shelf, others: list[str]) -> None:
        self._shelf, self._root = shelf, shelf.project.root
        self._checkouts = sorted([self._root, *others], key=len, reverse=True)  # One can lie within another.
        self._plain = [goal.path for goal in shelf.project.goals if goal.when == "always" and not goal.loopx]

    def of(self, activity: Activity, choice: Choice) -> list[Cue]:
        match activity:
            case Prompt():
                return [self._prompted(activity)]
            case Patch():
                return self._of_patch(activity, choice)
            case Command():
                return self._of_command(activity, choice)

    def _prompted(self, prompt: Prompt) -> Prompted:
        shelf = self._shelf
        named = mentions.named(prompt.text, (*shelf.names, *shelf.named_only), self._checkouts)
        return Prompted(tuple(plan for plan in named if shelf.own_paths(plan)))

    def _place(self, path: str) -> tuple[str, str]:
        """The checkout that `path` lies in, and the path from there. Both are empty for a path elsewhere."""
        folder, name = os.path.split(os.path.normpath(path))
        real = os.path.join(os.path.realpath(folder), name)
        checkout = next((each for each in self._checkouts if patterns.is_within(real, each)), "")
        return checkout, os.path.relpath(real, checkout) if checkout else ""

    def _other(self, checkout: str) -> str | None:
        return None if checkout == self._root else checkout

    def _of_patch(self, patch: Patch, choice: Choice) -> list[Cue]:
        shelf, started = self._shelf, patch.time - _START_SLACK
        written = [self._place(path) for path in patch.written]
        added = {self._place(path) for path in patch.added}
        cues: list[Cue] = []
        for checkout, path in written:
            other = self._other(checkout)
            if path in self._plain or path in shelf.named_only:
                cues.append(Edited(path, other, is_plain_goal=path in self._plain))
            tags = [name for name in shelf.names if name.startswith(f"{path}#")]
            for plan in tags or filter(None, [shelf.plan_with(path)]):
                own = {(checkout, each) for each in shelf.own_paths(plan, other)}
                if (not other and _is_new(plan, choice, started)) or (own and own <= added and len(tags) <= 1):
                    cues.append(Created(plan, other))
                elif (checkout, path) in own and len(tags) <= 1:
                    cues.append(Edited(plan, other))
        for pointed in shelf.pointers:
            if (self._root, pointed.file) in written and _is_new(pointer_key(pointed), choice, started):
                cues.append(PointerMoved(pointed.plan))
        return cues

    def _of_command(self, command: Command, choice: Choice) -> list[Cue]:
        shelf, writing = self._shelf, commands.writing_part(command.text)
        if not writing:
            return []
        is_short_script = commands.runs_a_script(writing) and command.time - command.started < _SHORT_SCRIPT_SECONDS
        is_a_tool = is_short_script or any(
            word in writing for rule in shelf.rules for word in rule.reach.layout.commands
        )
        ran_in, _ = self._place(command.folder)
        hints = f"{command.folder}\n{command.text}"

        def wrote(plan: str, checkout: str, *, unasked: bool = False) -> bool:
            if not unasked and mentions.last_name(plan) not in hints:
                return False
            paths = shelf.own_paths(plan, self._other(checkout))
            named = [mentions.last_name(plan), *map(os.path.basename, paths)]
            has_sign = unasked or any(name in writing for name in named)
            return has_sign and any(_changed_during(f"{checkout}/{path}", command) for path in (plan, *paths))

        cues: list[Cue] = []
        for plan in shelf.names:
            if _is_new(plan, choice, command.started) and wrote(plan, self._root, unasked=is_a_tool):
                cues.append(Created(plan))
        for checkout in self._checkouts:
            if checkout == ran_in or os.path.basename(checkout) in command.text:
                for plan in dict.fromkeys([*self._plain, *choice.plans, *shelf.names]):
                    if wrote(plan, checkout):
                        cues.append(Edited(plan, self._other(checkout), is_plain_goal=plan in self._plain))
        for pointed in shelf.pointers:
            has_sign = is_a_tool or os.path.basename(pointed.file) in writing
            is_news = _is_new(pointer_key(pointed), choice, command.started)
            if has_sign and is_news and _changed_during(f"{self._root}/{pointed.file}", command):
                cues.append(PointerMoved(pointed.plan))
        return cues


def _is_new(key: str, choice: Choice, started: float) -> bool:
    """Whether the thread had not seen it before this tool call. Another hook may run while the call does."""
    return choice.first_seen.get(key, started) >= started


def _changed_during(path: str, command: Command) -> bool:
    stamp = gate.stamp(path)
    return stamp is not None and command.started - _START_SLACK <= stamp[0] / 1e9 <= command.time + _END_SLACK
