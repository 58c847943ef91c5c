"""The guard: whether the model chose a tool call without the owner's words.

It decides once for each response, at the first call. The hooks of the other calls find our text in the transcript
before the model has read it, so they must not judge by that. And a cell that has begun must not be broken off.
"""

from __future__ import annotations

from loopx_context.codec.replay import Held
from loopx_context.codex.transcript.history import History
from loopx_context.delivery.situation import Situation, Step
from loopx_context.plans.documents import is_goal
from loopx_context.plans.entry import Entry

MAX_REFUSALS_IN_A_ROW = 2


def missed(situation: Situation, history: History, steps: tuple[Step, ...]) -> list[str]:
    """The Goals that `steps` bring, and that the model should have had."""
    sent = {step.name for step in steps if step.kind in ("full", "delta") and is_goal(step.name)}
    found = []
    for entry in [entry for entry in situation.offered if entry.name in sent]:
        if held := history.holdings.documents.get(entry.name):
            if _lacks_a_protected_change(held, entry, situation.thread.id):
                found.append(entry.name)
        elif entry.name in history.ever_held or not _is_own_work(situation.thread.id, entry):
            found.append(entry.name)
    return found


def _is_own_work(thread: str, entry: Entry) -> bool:
    """Whether the thread made its latest revision, as when it has just written a plan and no hook has followed."""
    return entry.chronicle is not None and entry.chronicle.latest.thread == thread


def _lacks_a_protected_change(held: Held, entry: Entry, thread: str) -> bool:
    """Whether a requirement has come, gone or changed since `held`, and that may have been the owner's doing.

    We do not note what each of the owner's edits changed. So if an agent changed a requirement since `held`, and the
    owner only a note, that wastes one response.
    """
    from loopx_context.changes import approval  # These are slow to import.
    from loopx_context.document.doc import Doc

    chronicle = entry.chronicle
    if not chronicle or entry.protection is None:
        return False
    old, new = (Doc(text.decode(), chronicle.path) for text in (held.text, entry.text or b""))
    if not approval.changes_a_requirement(old, new, entry.protection):
        return False
    later = chronicle.since(held.revision)
    if later is None:  # The file never had that text, since another edit came before the thread's own patches.
        later = chronicle.since(held.by_captures.revision)
    revisions = chronicle.revisions if later is None else later
    missing = [each for each in revisions if each.changes_protected or each.is_trusted]
    if later is None:  # The thread's text has no place in the chronicle, so only the latest is known to be missing.
        missing = missing[-1:]
    return entry.has_changed_again or any(each.author != "agent" and each.thread != thread for each in missing)
