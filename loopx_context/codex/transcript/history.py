"""What a thread's model holds: a fold over the records of its transcript."""

from typing import Literal, assert_never

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec import frame
from loopx_context.codec.replay import Holdings, Notice, observe
from loopx_context.codex import patches
from loopx_context.codex.transcript import records
from loopx_context.codex.transcript.density import Density
from loopx_context.codex.transcript.loops import LoopByTranscript
from loopx_context.codex.transcript.plan_mode import PlanMode

Loss = Literal["cold", "compacted", "reverted", "unverified"]

MAX_FAILURES = 2
RECENT_TURNS = 8  # A tool can outlive the turn that started it.
_TURN_STARTS_IN_A_REVIEW = 2  # Its own; and the next turn's, which ends it if Codex was killed.


class History(Struct, frozen=True):
    holdings: Holdings = Holdings()
    loss: Loss = "cold"  # Why a document that is not held is missing.
    doubted: frozenset[str] = frozenset()  # Documents of which the model may have some text.
    ever_held: frozenset[str] = frozenset()
    failures: dict[str, int] = {}  # By revision: how often it arrived broken.
    changes: int = 0  # Counts losses and messages of ours.
    # What the model's calls in this turn are to change in the documents that it holds, and whether one has done so.
    pending_updates: tuple[patches.Update, ...] = ()
    has_patched_in_turn: bool = False

    answers_unread: frozenset[str] = frozenset()  # Review answers that the next request will hold.
    answers_read: frozenset[str] = frozenset()

    no_work_since_compaction: bool = False
    nothing_sent_since_compaction: bool = False
    review_turns_left: int = 0  # Above 0 during Codex's /review.
    loop: LoopByTranscript = LoopByTranscript()
    density: Density = Density()

    turns: tuple[str, ...] = ()
    window: int | None = None  # The model's context window, in tokens.
    folder: str | None = None
    shell_talks: bool = False
    plan_mode: PlanMode = PlanMode()

    @property
    def maybe_held(self) -> frozenset[str]:
        return self.doubted.union(self.holdings.documents)

    @property
    def ends_with_compaction(self) -> bool:
        return self.no_work_since_compaction and self.nothing_sent_since_compaction

    @property
    def awaits_model_output(self) -> bool:
        """Whether the model's output, or the end of a turn, would change anything here."""
        return self.no_work_since_compaction or bool(self.answers_unread) or self.review_turns_left > 0

    @property
    def awaits_usage(self) -> bool:
        return self.density.awaits_count or self.loop.request_sizes is not None


def fold(history: History, record: records.Record) -> History:
    """`history` after one more record."""
    in_review = history.review_turns_left > 0
    match record:
        case records.OurMessage():
            return _after_message(history, record)
        case records.ReviewAnswer(id=answer):
            return replace(_changed(history), answers_unread=history.answers_unread | {answer})
        case records.ShellOutput(present=present):
            return replace(history, shell_talks=present)
        case records.Compacted():
            return _after_compaction(history, record)
        case records.RolledBack():
            return after_loss(history, "cold")
        case records.Damaged():
            return after_loss(history, "unverified")
        case records.TurnStarted():
            return _after_turn_start(_after_patching(history, is_whole=False), record)  # Codex may have been killed.
        case records.Prompt(text=text):
            return replace(history, plan_mode=history.plan_mode.after_prompt(text))
        case records.PlanProposed(text=text):
            return replace(history, plan_mode=history.plan_mode.after_proposal(text))
        case records.TurnFolder(folder=folder):
            return replace(history, folder=folder)
        case records.TurnEnded():
            # A compaction that no work followed in its turn is one that the user asked for, to try again.
            loop = history.loop.forgotten() if history.no_work_since_compaction else history.loop
            return _after_patching(
                replace(history, review_turns_left=0, loop=loop), is_whole=not record.was_interrupted
            )
        case records.CellFailed():
            return _after_patching(history, is_whole=False)
        case records.PatchWritten(updates=updates):
            held = {name.rpartition("/")[2] for name in history.holdings.documents}
            written = (*history.pending_updates, *(update for update in updates if update.file_name in held))
            return replace(history, pending_updates=written)
        case records.PatchApplied(diffs=diffs):
            for path, diff in diffs.items():
                history = _after_patch(history, path, diff)
            return history
        case records.ReviewStarted():
            output_matters = history.no_work_since_compaction or history.answers_unread
            return replace(history, review_turns_left=_TURN_STARTS_IN_A_REVIEW if output_matters else 0)
        case records.AssistantText():
            return history if in_review else replace(history, no_work_since_compaction=False)
        case records.ModelWorked():
            return history if in_review else _after_work(history, record)
        case records.Usage(input_tokens=tokens, offset=offset):
            density = history.density.after_request(tokens, offset, history.holdings.text_bytes)
            return replace(history, loop=history.loop.after_request(tokens), density=density)
        case _:
            assert_never(record)


def after_loss(history: History, loss: Loss) -> History:
    """No text counts as held any more. The model may still have one, so it would still need its withdrawal."""
    return replace(
        _changed(history),
        holdings=Holdings(),
        doubted=history.maybe_held,
        answers_unread=frozenset(),
        loss=loss,
        plan_mode=history.plan_mode.after_loss(),
    )


def after_revert(history: History) -> History:
    """No text counts as held, but one may still need its withdrawal, and a notice its all-clear."""
    documents = history.holdings.documents
    notices = {name: Notice(notice.topic, b"") for name, notice in history.holdings.notices.items()}
    return replace(
        history,
        holdings=Holdings({}, notices),
        doubted=history.maybe_held,
        loss="reverted" if documents else history.loss,
    )


def doubting_own_patches(history: History) -> History:
    documents = {name: held.doubting_own_patches() for name, held in history.holdings.documents.items()}
    return replace(history, holdings=Holdings(documents, history.holdings.notices))


def _after_patching(history: History, *, is_whole: bool) -> History:
    """After a turn or a cell that was cut short, the model may never have been told that its patch went in."""
    if history.has_patched_in_turn and not is_whole:
        history = doubting_own_patches(history)
    return replace(history, pending_updates=(), has_patched_in_turn=False)


def _after_patch(history: History, path: str, diff: str) -> History:
    """A model also holds what it wrote itself, where its own call tells it the result."""
    for name, held in history.holdings.documents.items():
        root = path.removesuffix(name)  # A name starts at the project's root, which the thread's folder lies in.
        if not (root.endswith("/") and f"{history.folder}/".startswith(root)):
            continue
        for update in history.pending_updates:
            if (text := patches.known_result(held.text.decode(), update.hunks, diff)) is not None:
                documents = {**history.holdings.documents, name: held.after_own_patch(text.encode(), path)}
                left = tuple(each for each in history.pending_updates if each is not update)
                holdings = Holdings(documents, history.holdings.notices)
                return replace(history, holdings=holdings, pending_updates=left, has_patched_in_turn=True)
    return history


def _changed(history: History) -> History:
    """Count a loss or a message of ours. Pending updates are forgotten, since the text that they fit may be gone."""
    return replace(history, changes=history.changes + 1, nothing_sent_since_compaction=False, pending_updates=())


def _after_message(history: History, message: records.OurMessage) -> History:
    seen = observe(history.holdings, message.text)
    failures = dict(history.failures)
    if seen.broken:
        for revision in frame.revisions_named(message.text):
            # Codex would cut a second try just as it cut the first.
            failures[revision] = MAX_FAILURES if message.cut else failures.get(revision, 0) + 1
    if seen.broken or seen.rejected:
        history = replace(history, doubted=history.maybe_held)
    for capture in seen.verified:
        failures.pop(capture.revision, None)
    restored_answers = {capture.name for capture in seen.verified if records.is_answer(capture.name)}
    return replace(
        _changed(history),
        holdings=seen.holdings,
        ever_held=history.ever_held.union(seen.holdings.documents),
        loss="unverified" if seen.broken or seen.rejected else history.loss,
        failures=failures,
        answers_unread=history.answers_unread | restored_answers,
    )


def _after_compaction(history: History, compaction: records.Compacted) -> History:
    loop, density = history.loop.after_compaction(history.holdings.text_bytes), history.density.after_compaction()
    history = replace(after_loss(history, "compacted"), doubted=frozenset(), loop=loop, density=density)
    for record in compaction.kept:
        history = fold(history, record)
    for prompt in compaction.kept_prompts:
        history = replace(history, plan_mode=history.plan_mode.after_keeping(prompt))
    return replace(history, no_work_since_compaction=True, nothing_sent_since_compaction=True)


def _after_turn_start(history: History, start: records.TurnStarted) -> History:
    if start.window and start.window != history.window:  # Another model, with limits of its own.
        history = replace(history, window=start.window, loop=replace(history.loop, ceiling=None))
    turns = (*history.turns, start.turn)[-RECENT_TURNS:]
    plan_mode = replace(history.plan_mode, is_planning=start.in_plan_mode)
    return replace(history, turns=turns, plan_mode=plan_mode, review_turns_left=max(0, history.review_turns_left - 1))


def _after_work(history: History, work: records.ModelWorked) -> History:
    return replace(
        history,
        no_work_since_compaction=False,
        answers_read=history.answers_read | history.answers_unread,
        answers_unread=frozenset(),
        loop=history.loop.after_asking_for_new_context() if work.asks_for_new_context else history.loop,
    )
