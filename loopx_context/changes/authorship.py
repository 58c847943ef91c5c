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


class Deed(Struct, frozen=True):
    """A tool call. A patch here is one that wrote the file in question, which it calls `path`."""

    thread: str
    call: Command | Patch | Script
    path: str = ""
    transcript: str | None = None


class Verdict(Struct, frozen=True):
    author: Author
    deed: Deed | None = None  # An agent's.
    awaits_evidence: bool = False


class Edit(Struct, frozen=True):
    """One step from the earlier text to the current one."""

    text: str
    time: float
    verdict: Verdict


def author_at(time: float, since: float, paths: tuple[str, ...], deeds: list[Deed]) -> Verdict:
    """For a change that no diff explains. The file goes by `paths`, and its previous change was at `since`."""
    during = [deed for deed in deeds if _started(deed) <= time <= deed.call.time + CLOCK_SLACK]
    for deed in during:
        # `sed -i … && npm test` has had its write by then, and the owner may well edit while it goes on.
        has_had_its_write = isinstance(deed.call, Command) and deed.transcript and deed.call.started <= since
        if _can_have_written(deed, paths) and not has_had_its_write:
            return Verdict("probably-agent", deed)
    scripts = [deed.call for deed in during if isinstance(deed.call, Script)]
    names = [path.rpartition("/")[2] for path in paths]
    # A command that a cell starts is recorded only when it ends, which can be after the cell's own end.
    awaits_evidence = any(script.is_running or any(name in script.text for name in names) for script in scripts)
    return Verdict("unknown" if during else "owner", awaits_evidence=awaits_evidence)


def _started(deed: Deed) -> float:
    return deed.call.time - PATCH_SECONDS if isinstance(deed.call, Patch) else deed.call.started


def _can_have_written(deed: Deed, paths: tuple[str, ...]) -> bool:
    if isinstance(deed.call, Command):
        from loopx_context.system import commands  # Slow to import, and the owner's edits seldom need it.

        return any(commands.can_write(deed.call.text, path) for path in paths)
    return isinstance(deed.call, Patch) and deed.call.succeeded


def edits(
    earlier: str | None, since: float, current: str, changed_at: float, paths: tuple[str, ...], deeds: list[Deed]
) -> list[Edit]:
    """The way from `earlier`, the file's text at the time `since`, to `current`. With no `earlier`, its start too."""
    patches = [deed for deed in deeds if isinstance(deed.call, Patch) and deed.call.time > since]
    patches.sort(key=lambda deed: deed.call.time)
    deeds = [deed for deed in deeds if not isinstance(deed.call, Patch)]

    # Where a patch was the last to write, go back from the current text, as far as the patches lead.
    last_ones: list[Edit] = []
    text, time = current, changed_at
    patch_was_last = bool(patches) and patches[-1].call.time >= changed_at - CLOCK_SLACK
    while patch_was_last and patches and text != earlier and (before := _before(patches[-1], text)) is not None:
        deed = patches.pop()
        last_ones.insert(0, Edit(text, deed.call.time, Verdict("agent", deed)))
        text, time = before, deed.call.time

    # Then go forward from the earlier text, with the patches that are left.
    first_ones: list[Edit] = []
    reached = earlier
    for deed in patches:
        if reached != text and (after := _after(deed, reached)) is not None:
            first_ones.append(Edit(after, deed.call.time, Verdict("agent", deed)))
            reached = after
        else:
            deeds.append(deed)

    if reached == text:
        return first_ones + last_ones
    verdict = (_author_before if last_ones else author_at)(time, since, paths, deeds)
    return [*first_ones, Edit(text, time, verdict), *last_ones]


def _author_before(patch_time: float, since: float, paths: tuple[str, ...], deeds: list[Deed]) -> Verdict:
    """Of a change that a patch has written over, so that its time is lost."""
    suspects = [
        deed
        for deed in deeds
        if since < _started(deed) <= patch_time and _can_have_written(deed, paths)
        if not (isinstance(deed.call, Command) and "*** Begin Patch" in deed.call.text)  # That is the patch itself.
    ]
    # A hook usually follows a call, and would have seen what an older one wrote.
    recent = [deed for deed in suspects if deed.call.time >= patch_time - PATCH_SECONDS]
    return Verdict("probably-agent", recent[0]) if recent else Verdict("unknown" if suspects else "owner")


def _before(deed: Deed, text: str) -> str | None:
    from loopx_context.codex import unified_diff  # The owner's edits do not need it.

    assert isinstance(deed.call, Patch)
    return unified_diff.undo(text, deed.call.diffs.get(deed.path, ""))


def _after(deed: Deed, text: str | None) -> str | None:
    from loopx_context.codex import unified_diff

    assert isinstance(deed.call, Patch)
    if not deed.call.succeeded:
        return None
    if deed.path in deed.call.contents:
        return deed.call.contents[deed.path].removeprefix("\ufeff")
    return None if text is None else unified_diff.apply(text, deed.call.diffs.get(deed.path, ""))
