"""What the agents of a project's threads were doing when a file changed."""

from __future__ import annotations

import os
from contextlib import suppress

from loopx_context.changes.authorship import Deed
from loopx_context.codex.transcript import activity, replay
from loopx_context.codex.transcript.parse import PROMPT_WORDS
from loopx_context.codex.transcript.records import Activity, Command, Patch, Prompt, Script
from loopx_context.store import roster
from loopx_context.system.deadline import Deadline


class Witnesses:
    """`threads` are by transcript. `unrecorded` are calls that no transcript has, with their threads."""

    def __init__(
        self, threads: dict[str, str], unrecorded: list[tuple[str, Activity]], now: float, deadline: Deadline
    ) -> None:
        self._threads, self._unrecorded, self._now, self._deadline = threads, unrecorded, now, deadline
        self._written = {transcript: roster.last_written(transcript) for transcript in threads}
        self._read: dict[tuple[str, int, tuple[bytes, ...]], list[Activity | Script]] = {}
        self.ran_out_of_time = False

    def deeds(self, real_path: str, since: float, changed_at: float) -> list[Deed]:
        """The patches to the file after `since`, and all calls that can have been running at `changed_at`."""
        found = [deed for thread, call in self._unrecorded if (deed := _deed(thread, call, real_path, None))]
        wanted = {activity.PATCH_WORDS: since, activity.CALL_WORDS: changed_at - activity.MAX_RUNNING_SECONDS}
        for transcript in sorted(self._written, key=self._written.__getitem__, reverse=True):
            for words, start in wanted.items():
                calls = self._calls(transcript, words, start) if self._written[transcript] > start else []
                thread = self._threads[transcript]
                found += [deed for call in calls if (deed := _deed(thread, call, real_path, transcript))]
        return found

    def _calls(self, transcript: str, words: tuple[bytes, ...], since: float) -> list[Activity | Script]:
        if self._deadline.passed:
            self.ran_out_of_time = True
            return []
        try:
            end = os.path.getsize(transcript)
            key = transcript, activity.offset_before(transcript, since, end), words
            if key not in self._read:
                self._read[key] = activity.with_scripts(transcript, key[1], end, self._now, words)
        except OSError:
            return []
        return self._read[key]


def _deed(thread: str, call: Activity | Script, real_path: str, transcript: str | None) -> Deed | None:
    if isinstance(call, Command | Script):
        return Deed(thread, call, transcript=transcript)
    if isinstance(call, Patch):
        path = next((path for path in call.written if os.path.realpath(path) == real_path), None)
        return Deed(thread, call, path, transcript) if path else None
    return None


def typed_prompts(deed: Deed) -> list[str]:
    """What the user typed in the turn of this call, before it. A subagent's prompts are another agent's."""
    path, time = deed.transcript or "", deed.call.time
    with suppress(OSError):
        meta, end = replay.session_meta(path), os.path.getsize(path)
        start = activity.turn_start(path, time, end)
        if meta and meta.session_id in (None, meta.id) and start is not None:
            found = activity.with_scripts(path, start, min(end, start + activity.MAX_BYTES), time, PROMPT_WORDS)
            prompts = [each for each in found if isinstance(each, Prompt) and each.time <= time]
            return [prompt.text for prompt in prompts if not prompt.is_unattended]
    return []
