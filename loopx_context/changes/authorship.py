"""Who changed a Goal file, by what the project's agents were doing.

| Evidence                                                             | Author              |
|----------------------------------------------------------------------|---------------------|
| A patch's recorded diff turns the earlier text into this one         | That agent          |
| It changed during a patch to it, or a command that can write to it   | Probably that agent |
| It changed during any other tool call                                | Unknown             |
| Anything else                                                        | The owner           |

Several edits can happen between two hooks. Patches tell the texts in between, so each edit keeps its own author.
"""

from __future__ import annotations

from msgspec import Struct

from loopx_context.changes.chronicle import Author
from loopx_context.codex.transcript.records import Command, Patch, Script

CLOCK_SLACK = 0.002  # A transcript's times are cut to milliseconds. A file's can be early, but never late.
PATCH_SECONDS = 1.0  # From a patch's write to its record, at most.


class ToolCall(Struct, frozen=True):
    """A thread's command, patch or script. A patch here has written the file in question, which it calls `path`."""

    thread: str
    record: Command | Patch | Script
    path: str = ""
    transcript: str | None = None


class Verdict(Struct, frozen=True):
    author: Author
    call: ToolCall | None = None  # An agent's.
    awaits_evidence: bool = False


class AuthoredText(Struct, frozen=True):
    """A text that the file had on the way from its earlier text to its current one."""

    text: str
    time: float
    verdict: Verdict


def author_at(time: float, since: float, paths: tuple[str, ...], calls: list[ToolCall]) -> Verdict:
    """Who made a change that no diff explains. The file goes by `paths`, and its previous change was at `since`."""
    during = [call for call in calls if _started(call) <= time <= call.record.time + CLOCK_SLACK]
    for call in during:
        # `sed -i … && npm test` has had its write by then, and the owner may well edit while it goes on.
        has_had_its_write = isinstance(call.record, Command) and call.transcript and call.record.started <= since
        if _can_have_written(call, paths) and not has_had_its_write:
            return Verdict("probably-agent", call)
    scripts = [call.record for call in during if isinstance(call.record, Script)]
    names = [path.rpartition("/")[2] for path in paths]
    # A command that a cell starts is recorded only when it ends, which can be after the cell's own end.
    awaits_evidence = any(script.is_running or any(name in script.text for name in names) for script in scripts)
    return Verdict("unknown" if during else "owner", awaits_evidence=awaits_evidence)


def _started(call: ToolCall) -> float:
    return call.record.time - PATCH_SECONDS if isinstance(call.record, Patch) else call.record.started


def _can_have_written(call: ToolCall, paths: tuple[str, ...]) -> bool:
    if isinstance(call.record, Command):
        from loopx_context.system import commands  # Slow to import, and the owner's edits seldom need it.

        return any(commands.can_write(call.record.text, path) for path in paths)
    return isinstance(call.record, Patch) and call.record.succeeded


def edits(
    earlier: str | None, since: float, current: str, changed_at: float, paths: tuple[str, ...], calls: list[ToolCall]
) -> list[AuthoredText]:
    """The way from `earlier`, the file's text at the time `since`, to `current`. With no `earlier`, its start too."""
    patches = [call for call in calls if isinstance(call.record, Patch) and call.record.time > since]
    patches.sort(key=lambda call: call.record.time)
    calls = [call for call in calls if not isinstance(call.record, Patch)]

    # Where a patch was the last to write, go back from the current text, as far as the patches lead.
    last_ones: list[AuthoredText] = []
    text, time = current, changed_at
    patch_was_last = bool(patches) and patches[-1].record.time >= changed_at - CLOCK_SLACK
    while patch_was_last and patches and text != earlier and (before := _before(patches[-1], text)) is not None:
        call = patches.pop()
        last_ones.insert(0, AuthoredText(text, call.record.time, Verdict("agent", call)))
        text, time = before, call.record.time

    # Then go forward from the earlier text, with the patches that are left.
    first_ones: list[AuthoredText] = []
    reached = earlier
    for call in patches:
        if reached != text and (after := _after(call, reached)) is not None:
            first_ones.append(AuthoredText(after, call.record.time, Verdict("agent", call)))
            reached = after
        else:
            calls.append(call)

    if reached == text:
        return first_ones + last_ones
    verdict = (_author_before if last_ones else author_at)(time, since, paths, calls)
    return [*first_ones, AuthoredText(text, time, verdict), *last_ones]


def _author_before(patch_time: float, since: float, paths: tuple[str, ...], calls: list[ToolCall]) -> Verdict:
    """Who made a change whose time is lost, because a patch has since written over it."""
    suspects = [
        call
        for call in calls
        if since < _started(call) <= patch_time and _can_have_written(call, paths)
        if not (isinstance(call.record, Command) and "*** Begin Patch" in call.record.text)  # That is the patch itself.
    ]
    # A hook usually follows a call, and would have seen what an older one wrote.
    recent = [call for call in suspects if call.record.time >= patch_time - PATCH_SECONDS]
    return Verdict("probably-agent", recent[0]) if recent else Verdict("unknown" if suspects else "owner")


def _before(call: ToolCall, text: str) -> str | None:
    from loopx_context.codex import unified_diff  # The owner's edits do not need it.

    assert isinstance(call.record, Patch)
    return unified_diff.undo(text, call.record.diffs.get(call.path, ""))


def _after(call: ToolCall, text: str | None) -> str | None:
    from loopx_context.codex import unified_diff

    assert isinstance(call.record, Patch)
    if not call.record.succeeded:
        return None
    if call.path in call.record.contents:
        return call.record.contents[call.path].removeprefix("\ufeff")
    return None if text is None else unified_diff.apply(text, call.record.diffs.get(call.path, ""))
