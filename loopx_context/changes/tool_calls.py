"""What the agents of a project's threads were doing when a file changed, and in which turns."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes.authorship import COMMAND_SECONDS, NAMING_COMMAND_SECONDS, Evidence, ToolCall
from loopx_context.codex.thread_files import last_written
from loopx_context.codex.thread_state import ThreadState
from loopx_context.codex.transcript import activity, replay
from loopx_context.codex.transcript.parse import PROMPT_WORDS
from loopx_context.codex.transcript.records import Activity, Command, HookRan, Patch, Prompt, Script
from loopx_context.system import ospath
from loopx_context.system.deadline import Deadline
from loopx_context.system.files import may_be_written_until
from loopx_context.system.reader import Reader

_MAX_READING_SECONDS = 3.0


class Turn(Struct, frozen=True):
    started: float
    prompts: list[Prompt]

    @property
    def is_of_a_run(self) -> bool:
        return any(prompt.is_unattended for prompt in self.prompts)


class ToolCalls:
    """The tool calls in a project's transcripts, each stretch of which is read at most once."""

    def __init__(self, roster: dict[str, str], thread: ThreadState, call: Activity | None, deadline: Deadline) -> None:
        """`roster` maps transcripts to their threads. `call` is the tool call that set off the hook of `thread`."""
        self._threads = ({thread.scan.path: thread.id} if thread.scan else {}) | roster
        self._now, self._deadline = time.time(), deadline.at_most(_MAX_READING_SECONDS)
        if isinstance(call, Command):  # A hook is not told when its command started.
            call = replace(call, started=call.time - COMMAND_SECONDS)
        self._unrecorded = [(thread.id, call)] if call and not thread.scan else []
        self._last_written = {transcript: last_written(transcript) for transcript in self._threads}
        self._cache: dict[tuple[str, int, tuple[bytes, ...]], list[Activity | Script | HookRan]] = {}
        self.ran_out_of_time = False

    def evidence(self, paths: tuple[str, ...], since: float, changed_at: float) -> Evidence:
        """The patches to a file after `since`, and the other calls that can have changed it. `paths[-1]` is real."""
        calls = [call for thread, record in self._unrecorded if (call := _tool_call(thread, record, paths[-1]))]
        hooks = [since]
        for transcript, written in sorted(self._last_written.items(), key=lambda item: item[1], reverse=True):
            written = may_be_written_until(written)
            records = self._records(transcript, activity.PATCH_WORDS, since) if written > since else []
            turn = None
            if written > max(hooks) - NAMING_COMMAND_SECONDS:  # Else a hook has looked since its last call counted.
                turn = self._turn(transcript, changed_at)
                start = min(written, changed_at) - NAMING_COMMAND_SECONDS
                start = min(start, turn.started) if turn and turn.is_of_a_run else start
                records = records + self._records(transcript, activity.CALL_WORDS, start)
            hooks += [record.time for record in records if isinstance(record, HookRan) and record.time < changed_at]
            for record in records:
                if call := _tool_call(self._threads[transcript], record, paths[-1]):
                    is_of_a_run = turn is not None and turn.is_of_a_run and record.time >= turn.started
                    calls.append(replace(call, transcript=transcript, is_of_a_run=is_of_a_run))
        return Evidence(paths, since, calls, hooks)

    def turn_at(self, moment: float) -> Turn | None:
        """The turn that was running then: the calling thread's own, or else any other's."""
        since = moment - NAMING_COMMAND_SECONDS
        recent = [path for path, written in self._last_written.items() if may_be_written_until(written) > since]
        return next(filter(None, (self._turn(path, moment) for path in recent)), None)

    def typed_by_the_user(self, thread: str | None, moment: float) -> str:
        """What the user had typed in the thread's turn by then. Empty for a run or a subagent: nobody typed those."""
        for path in [path for path, its_thread in self._threads.items() if its_thread == thread]:
            if (turn := self._turn(path, moment)) and not turn.is_of_a_run:
                with suppress(OSError):
                    if (meta := replay.session_meta(path)) and meta.session_id in (None, meta.id):
                        return "\n".join(prompt.text for prompt in turn.prompts)
        return ""

    def _turn(self, transcript: str, moment: float) -> Turn | None:
        try:
            end = os.path.getsize(transcript)
            if start := activity.turn_start(transcript, moment, end):
                end = min(end, start.offset + activity.MAX_BYTES)
                found = activity.with_scripts(transcript, start.offset, end, moment, PROMPT_WORDS)
                prompts = [each for each in found if isinstance(each, Prompt) and each.time <= moment]
                return Turn(start.time, prompts)
        except OSError:
            pass
        return None

    def _records(self, transcript: str, words: tuple[bytes, ...], since: float) -> list[Activity | Script | HookRan]:
        if self._deadline.passed:
            self.ran_out_of_time = True
            return []
        try:
            end = os.path.getsize(transcript)
            key = transcript, activity.offset_before(transcript, since, end), words
            if key not in self._cache:
                self._cache[key] = activity.with_scripts(transcript, key[1], end, self._now, words)
        except OSError:
            return []
        return self._cache[key]


def _tool_call(thread: str, record: Activity | Script | HookRan, real_path: str) -> ToolCall | None:
    if isinstance(record, Command | Script):
        return ToolCall(thread, record)
    if isinstance(record, Patch):
        path = next((path for path in record.written if Reader().is_same_place(ospath.realpath(path), real_path)), None)
        return ToolCall(thread, record, path) if path else None
    return None
