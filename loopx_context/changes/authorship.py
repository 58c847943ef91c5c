"""Who changed a plan's file, by what the project's agents were doing.

| Evidence                                                    | Author              |
|-------------------------------------------------------------|---------------------|
| A patch's recorded diff turns the earlier text into this    | That agent          |
| A patch to it, or a command that names it, can have done it | Probably that agent |
| Any other call that writes can have done it                 | Unknown             |
| No call can have done it                                    | The owner           |

A command counts for its first two minutes, or ten if it names the file, so that a dev server does not put the owner in
doubt. Several edits can happen between two hooks. Patches tell the texts in between, so each keeps its own author.
"""

from __future__ import annotations

from msgspec import Struct

from loopx_context.changes.chronicle import Author
from loopx_context.codex.transcript.records import Command, Patch, Script

CLOCK_SLACK = 0.002  # A transcript's times are cut to milliseconds. A file's can be early, but never late.
PATCH_SECONDS = 1.0  # From a patch's write to its record, at most.
COMMAND_SECONDS = 120.0
NAMING_COMMAND_SECONDS = 600.0


class ToolCall(Struct, frozen=True):
    """A thread's command, patch or script. A patch here has written the file in question, which it calls `path`."""

    thread: str
    record: Command | Patch | Script
    path: str = ""
    transcript: str | None = None
    is_of_a_run: bool = False  # The owner is away during a run, so the call counts until it ends.

    @property
    def started(self) -> float:
        return self.record.time - PATCH_SECONDS if isinstance(self.record, Patch) else self.record.started


class Evidence(Struct, frozen=True):
    """What is known about the time since a file's previous revision."""

    paths: tuple[str, ...]  # The file's path as registered, and its real path.
    since: float  # The time of that revision.
    calls: list[ToolCall] = []
    hooks: list[float] = []  # When hooks ran. Each would have seen an earlier change.


class AuthoredText(Struct, frozen=True):
    """A text that the file had on the way from its earlier text to its current one."""

    text: str
    time: float
    author: Author
    call: ToolCall | None = None  # The call that made it, or can have.


def edits(earlier: str | None, current: str, changed_at: float, evidence: Evidence) -> list[AuthoredText]:
    """Each text after `earlier`, up to `current`, with its author. With no `earlier`, the first known text too."""
    patches = [call for call in evidence.calls if isinstance(call.record, Patch) and call.record.time > evidence.since]
    patches.sort(key=lambda call: call.record.time)
    suspects = [call for call in evidence.calls if not isinstance(call.record, Patch)]

    # Where a patch was the last to write, go back from the current text, as far as the patches lead.
    last_steps: list[AuthoredText] = []
    text, time = current, changed_at
    patch_was_last = bool(patches) and patches[-1].record.time >= changed_at - CLOCK_SLACK
    while patch_was_last and patches and text != earlier and (before := _text_before(patches[-1], text)) is not None:
        call = patches.pop()
        last_steps.insert(0, AuthoredText(text, call.record.time, "agent", call))
        text, time = before, call.record.time

    # Then go forward from the earlier text, with the patches that are left.
    first_steps: list[AuthoredText] = []
    reached = earlier
    for call in patches:
        if reached != text and (after := _text_after(call, reached)) is not None:
            first_steps.append(AuthoredText(after, call.record.time, "agent", call))
            reached = after
        else:
            suspects.append(call)
    if reached == text:
        return first_steps + last_steps
    if last_steps:
        suspects = [call for call in suspects if not _only_carries_a_patch(call.record)]
    return [*first_steps, _unexplained(text, time, suspects, evidence), *last_steps]


def _unexplained(text: str, time: float, calls: list[ToolCall], evidence: Evidence) -> AuthoredText:
    """A text that no diff explains, with its author. It was written at `time`, or before."""
    last_seen = max([evidence.since, *(hook for hook in evidence.hooks if hook + CLOCK_SLACK < time)])
    suspects = [call for call in calls if _can_have_made_it(call, time, last_seen, evidence.paths)]
    for call in suspects:
        # `sed -i … && npm test` has had its write by then, and the owner may well edit while it goes on.
        has_had_its_write = isinstance(call.record, Command) and call.transcript and call.started <= evidence.since
        if _can_write_it_by_name(call, evidence.paths) and not has_had_its_write:
            return AuthoredText(text, time, "probably-agent", call)
    return AuthoredText(text, time, "unknown", suspects[0]) if suspects else AuthoredText(text, time, "owner")


def _can_have_made_it(call: ToolCall, time: float, last_seen: float, paths: tuple[str, ...]) -> bool:
    record = call.record
    if call.started > time or (record.time <= last_seen and record.time + CLOCK_SLACK < time):
        return False
    from loopx_context.system import commands  # The owner's edits seldom come this far.

    if isinstance(record, Command) and not commands.may_write(record.text):
        return False
    is_named = not isinstance(record, Patch) and any(path.rpartition("/")[2] in record.text for path in paths)
    seconds = float("inf") if call.is_of_a_run else NAMING_COMMAND_SECONDS if is_named else COMMAND_SECONDS
    if time <= min(record.time + CLOCK_SLACK, call.started + seconds):
        return True
    # A later save hides when the file was written before. That matters where no hook has looked in between.
    return call.started > last_seen or record.time <= call.started + seconds


def _can_write_it_by_name(call: ToolCall, paths: tuple[str, ...]) -> bool:
    from loopx_context.system import commands

    if isinstance(call.record, Command):
        return any(commands.can_write(call.record.text, path) for path in paths)
    return isinstance(call.record, Patch)


def _only_carries_a_patch(record: Command | Patch | Script) -> bool:
    if isinstance(record, Script):
        return "exec_command" not in record.text
    return isinstance(record, Command) and record.text.lstrip().startswith("apply_patch")


def _text_before(call: ToolCall, text: str) -> str | None:
    from loopx_context.codex import unified_diff  # The owner's edits do not need it.

    assert isinstance(call.record, Patch)
    return unified_diff.undo(text, call.record.diffs.get(call.path, ""))


def _text_after(call: ToolCall, text: str | None) -> str | None:
    from loopx_context.codex import unified_diff

    assert isinstance(call.record, Patch)
    if not call.record.succeeded:
        return None
    if call.path in call.record.contents:
        return call.record.contents[call.path].removeprefix("\ufeff")
    return None if text is None else unified_diff.apply(text, call.record.diffs.get(call.path, ""))
