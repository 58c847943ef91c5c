"""What the agents of a project's threads were doing when a file changed."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from loopx_context.changes.authorship import ToolCall
from loopx_context.codex.thread_files import last_written
from loopx_context.codex.thread_state import ThreadState
from loopx_context.codex.transcript import activity, replay
from loopx_context.codex.transcript.parse import PROMPT_WORDS
from loopx_context.codex.transcript.records import Activity, Command, Patch, Prompt, Script
from loopx_context.system.deadline import Deadline

_SECONDS = 3.0


class ToolCalls:
    """The tool calls in a project's transcripts, each of which is read at most once."""

    def __init__(self, roster: dict[str, str], thread: ThreadState, call: Activity | None, deadline: Deadline) -> None:
        """`roster` has each transcript's thread. `call` is what the hook of `thread` is about."""
        self._threads = roster | ({thread.scan.path: thread.id} if thread.scan else {})
        self._unrecorded = [(thread.id, call)] if call and not thread.scan else []
        self._now, self._deadline = time.time(), deadline.at_most(_SECONDS)
        self._written = {transcript: last_written(transcript) for transcript in self._threads}
        self._read: dict[tuple[str, int, tuple[bytes, ...]], list[Activity | Script]] = {}
        self.ran_out_of_time = False

    def around(self, real_path: str, since: float, changed_at: float) -> list[ToolCall]:
        """The patches to the file after `since`, and all calls that can have been running at `changed_at`."""
        found = [call for thread, record in self._unrecorded if (call := _tool_call(thread, record, real_path, None))]
        wanted = {activity.PATCH_WORDS: since, activity.CALL_WORDS: changed_at - activity.MAX_RUNNING_SECONDS}
        for transcript in sorted(self._written, key=self._written.__getitem__, reverse=True):
            for words, start in wanted.items():
                records = self._records(transcript, words, start) if self._written[transcript] > start else []
                thread = self._threads[transcript]
                found += [call for record in records if (call := _tool_call(thread, record, real_path, transcript))]
        return found

    def _records(self, transcript: str, words: tuple[bytes, ...], since: float) -> list[Activity | Script]:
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


def _tool_call(thread: str, record: Activity | Script, real_path: str, transcript: str | None) -> ToolCall | None:
    if isinstance(record, Command | Script):
        return ToolCall(thread, record, transcript=transcript)
    if isinstance(record, Patch):
        path = next((path for path in record.written if os.path.realpath(path) == real_path), None)
        return ToolCall(thread, record, path, transcript) if path else None
    return None


def typed_prompts(call: ToolCall) -> list[str]:
    """What the user typed in the turn of this call, before it. A subagent's prompts are another agent's."""
    path, called = call.transcript or "", call.record.time
    with suppress(OSError):
        meta, end = replay.session_meta(path), os.path.getsize(path)
        start = activity.turn_start(path, called, end)
        if meta and meta.session_id in (None, meta.id) and start is not None:
            found = activity.with_scripts(path, start, min(end, start + activity.MAX_BYTES), called, PROMPT_WORDS)
            prompts = [each for each in found if isinstance(each, Prompt) and each.time <= called]
            return [prompt.text for prompt in prompts if not prompt.is_unattended]
    return []
