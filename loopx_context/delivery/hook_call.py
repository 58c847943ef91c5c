"""One hook call that the gate could not answer: gather, decide, reply and commit."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from loopx_context import gate
from loopx_context.codec import frame
from loopx_context.codex import thread_files
from loopx_context.codex.hooks import protocol
from loopx_context.codex.hooks.protocol import Event
from loopx_context.codex.thread_files import MemoryFile
from loopx_context.codex.thread_state import Call, ThreadState
from loopx_context.codex.transcript import plan_mode
from loopx_context.codex.transcript.replay import OutOfTime, Transcripts
from loopx_context.delivery import commit, receipts, wording
from loopx_context.delivery.decide import after_failure, decide
from loopx_context.delivery.gather import gather
from loopx_context.delivery.situation import Decision, Situation
from loopx_context.errors import ContextError
from loopx_context.plans import invitations, projects
from loopx_context.plans.registry import Project
from loopx_context.plans.thread_plans import CHOICES
from loopx_context.store.state import State
from loopx_context.system import ospath
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

CALL_SECONDS = 17.0  # Codex ends a hook after 20.
_SECONDS_FOR_FILES = 6.0  # A long transcript must leave this much of the call.
_SECONDS_FOR_A_STRANGER = 1.0  # Most such threads are none of our business, so a long transcript must not hold them up.
_LOCK_PATIENCE = 5.0

Emit = Callable[[bytes], None]


def serve(state: State, stdin: bytes, emit: Emit) -> None:
    """Answer the event on `stdin`. `emit` prints the reply, and nothing is remembered as sent before it returns."""
    event = protocol.parse(stdin)
    if event is None:
        return
    call, deadline, replies = event.call(time.time()), Deadline(CALL_SECONDS), []
    memory_file = MemoryFile(state, event.transcript_path, *call.caller)

    def emit_and_note(reply: bytes) -> None:
        replies.append(reply)
        emit(reply)

    try:
        # A thread that holds a Goal must hear that it is gone, so only a stranger is turned away.
        if not memory_file.exists() and _turns_away_a_stranger(state, event, call, emit_and_note):
            return
        with _taking_turns(memory_file):
            if call.occasion == "compaction":  # Also during a pause, for when delivery resumes.
                _note_compaction(state, event, call, memory_file, deadline, emit_and_note)
            else:
                _deliver(state, event, call, memory_file, deadline, emit_and_note)
    except ImportError:
        raise
    except Exception as error:
        if replies or call.occasion in ("compaction", "guard", "stop"):
            raise
        _report_failure(state, event, call, memory_file, error, emit)


def _deliver(state: State, event: Event, call: Call, memory_file: MemoryFile, deadline: Deadline, emit: Emit) -> None:
    reader, transcripts = Reader(), thread_files.transcripts(state, deadline.sparing(_SECONDS_FOR_FILES))
    thread = _known_thread(event, call, memory_file, reader)
    folder = _stated_folder(event, call)
    if call.is_about_a_tool:
        folder = _thread_folder(folder, thread, reader, transcripts)
    news = [] if thread.memory.served else _take_up_layouts(state, folder)
    project = projects.find(state, folder, reader)
    if below := projects.below(state, project, reader):
        thread = thread_files.with_transcript(thread, transcripts)
        project = _taken_from_above(state, reader, event, project, below, thread) or project
    if project.paused or set(call.caller).intersection(project.paused_threads):
        situation = Situation(call, time.time(), project, thread, folder, paused=True)
    else:
        thread = thread if below else thread_files.with_transcript(thread, transcripts)
        situation = gather(
            state, project, call, thread, folder, reader=reader, transcripts=transcripts, deadline=deadline
        )

    decision = decide(situation)
    stored = commit.apply(state, decision.writes_before, reader)
    emit(_reply(event, situation, decision, [*news, *stored.news]))
    commit.after_sending(state, situation, decision)
    if decision.is_settled and stored.is_complete:
        receipts.leave_for_thread(state, memory_file.key, situation, reader, is_above_projects=bool(below))


def _take_up_layouts(state: State, folder: str) -> list[str]:
    """At a thread's first call: follow the planning tools that have arrived since `init`. Returns the user's news."""
    project = projects.find(state, folder)
    if not project.awaited or project.paused:
        return []
    from loopx_context.plans import follow  # Slow to import.

    try:
        return follow.take_up_awaited(state, project)
    except (OSError, ContextError):  # The next thread tries again.
        return []


def _taken_from_above(
    state: State, reader: Reader, event: Event, own: Project, below: list[Project], thread: ThreadState | None = None
) -> Project | None:
    """The project in `below` whose plan the user has just named, or else the one that the thread took earlier."""
    from loopx_context.plans import from_above  # Slow to import, and few threads work above a project.

    prompt = event.prompt if event.session_id == event.thread else None  # A helper's task is not the user's prompt.
    threads = (*thread.lineage, *thread.owners) if thread else (event.thread, event.session_id or "")
    named = from_above.named_in(state, prompt, own.root, below) if prompt else None
    return named or from_above.taken_before(state, reader, threads, below)


def _reply(event: Event, situation: Situation, decision: Decision, news: list[str]) -> bytes:
    context = frame.join(decision.captures)
    if context and situation.shell_talks:
        return protocol.plain_reply(context)
    return protocol.reply(event.name, context, wording.system_message([*news, *decision.warnings]), decision.denial)


def _known_thread(event: Event, call: Call, memory_file: MemoryFile, reader: Reader) -> ThreadState:
    """The thread as the event and our memory tell of it. Its transcript may tell more."""
    return ThreadState(
        lineage=(event.thread,),
        owners=(event.session_id or "",),
        subagent=call.subagent,
        memory=memory_file.load(reader),
        transcript=event.transcript_path,
    )


def _stated_folder(event: Event, call: Call) -> str:
    """The thread's folder. In a tool's hook, `cwd` is only that call's, but the hook itself runs in the thread's."""
    return ospath.getcwd() if call.is_about_a_tool else ospath.abspath(event.cwd or ".")


def _thread_folder(real_folder: str, thread: ThreadState, reader: Reader, transcripts: Transcripts) -> str:
    """The thread's folder as Codex names it, for a tool's hook that finds itself in `real_folder`."""
    remembered = thread.memory.folder
    if remembered and reader.resolve(remembered) == real_folder:
        return remembered
    # Either the thread has moved with no prompt, or a start-up file has taken the shell elsewhere.
    return thread_files.with_transcript(thread, transcripts).known_history.folder or remembered or real_folder


@contextmanager
def _taking_turns(memory_file: MemoryFile) -> Iterator[None]:
    """Hold the thread's lock, as parallel tools' hooks run at once. Go on without it if it is stuck or fails."""
    try:
        lock = memory_file.lock()
    except OSError:
        yield
        return
    with lock:
        with suppress(OSError):
            lock.acquire(_LOCK_PATIENCE)
        yield


def _note_compaction(
    state: State, event: Event, call: Call, memory_file: MemoryFile, deadline: Deadline, emit: Emit
) -> None:
    """Note the compaction in memory. This reads no project, so that a damaged registry cannot hide a loss."""
    transcripts = thread_files.transcripts(state, deadline.sparing(_SECONDS_FOR_FILES))
    thread = thread_files.with_transcript(_known_thread(event, call, memory_file, Reader()), transcripts)
    noted = decide(Situation(call, time.time(), Project("", ""), thread)).memory
    if not memory_file.save(noted) and noted.lost_at != thread.memory.lost_at:
        emit(protocol.reply(event.name, "", wording.system_message([wording.LOSS_NOT_NOTED])))
    commit.apply(state, thread_files.keeping_scans(transcripts, thread.scan))


def _report_failure(
    state: State, event: Event, call: Call, memory_file: MemoryFile, error: Exception, emit: Emit
) -> None:
    thread = _known_thread(event, call, memory_file, Reader())
    folder = thread.memory.folder or _stated_folder(event, call)
    situation = Situation(call, time.time(), Project("", ""), thread, folder, can_remember=memory_file.is_writable())
    reason = str(error) if isinstance(error, ContextError) else f"{error!r}: run `loopx-context doctor`"
    decision = after_failure(situation, reason)
    emit(_reply(event, situation, decision, []))
    commit.after_sending(state, situation, decision)


def _turns_away_a_stranger(state: State, event: Event, call: Call, emit: Emit) -> bool:
    """Whether a thread that we have never served is none of our business. Its user may still get an invitation."""
    reader, folder = Reader(), _stated_folder(event, call)
    project = projects.find(state, folder, reader)
    if project.has_documents or _has_a_claim(state, project, event, call):
        return False
    below = projects.below(state, project, reader)
    # A new Reader keeps this thread's choice out of the receipt, which serves all threads in the folder.
    if below and _taken_from_above(state, Reader(), event, project, below):
        return False
    if call.occasion == "compaction":
        return True
    if news := commit.apply(state, invitations.untold(state, reader, project)).news:
        emit(protocol.reply(event.name, "", wording.system_message(news)))
    elif os.path.exists(state.path(gate.REGISTRY)):
        receipts.leave_for_folder(state, folder, project, reader, is_above_projects=bool(below))
    return True


def _has_a_claim(state: State, project: Project, event: Event, call: Call) -> bool:
    """Whether Plan mode gives a stranger a plan; or it holds a Goal that is gone, as a fork or a revert can."""
    if not event.transcript_path:
        return False
    if project.plan_mode and (event.prompt or "").startswith(plan_mode.OPENINGS):
        return True
    starts_a_review = event.prompt is not None and (event.session_id or "") not in event.transcript_path
    if call.occasion not in ("start", "recovery") and not starts_a_review:
        return False
    transcripts = thread_files.transcripts(state, Deadline(_SECONDS_FOR_A_STRANGER))
    try:
        history = transcripts.replay(event.transcript_path).history
    except (OSError, OutOfTime):
        return False
    finally:
        commit.apply(state, thread_files.keeping_scans(transcripts))
    owner = state.load(CHOICES.at(event.session_id or ""))  # The thread itself, or a subagent's parent.
    has_approved = history.plan_mode.approved or (owner and owner.choice.approved)
    return bool(history.maybe_held or (project.plan_mode and has_approved))
