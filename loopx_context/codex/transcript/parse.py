"""From a line of a transcript to typed records, and the words that mark the lines worth parsing."""

import json

from loopx_context.codec.frame import MARKER
from loopx_context.codex import patches
from loopx_context.codex.hooks.protocol import NEW_CONTEXT_TOOL, PLAIN_CLOSING, PLAIN_OPENING
from loopx_context.codex.transcript import plan_mode, records, schema
from loopx_context.codex.transcript.history import History
from loopx_context.system import ospath

COMPACTION_WORD = b'"compacted"'
TEXT_CHANGE_WORDS = (MARKER.encode(), COMPACTION_WORD, b'"thread_rolled_back"')
CHANGE_WORDS = (*TEXT_CHANGE_WORDS, records.ANSWER_PREFIX.encode())
TURN_END_WORDS = (b'"task_complete"', b'"turn_aborted"')
CELL_FAILED_WORD = b"Script failed"
_PATCH_WORDS = tuple(f'"{kind}"'.encode() for kind in schema.PATCH_KINDS)
PROMPT_WORDS = (b'"UserMessage"', b'"user_message"')
# Each word costs a pass over the file. The first ends both "Plan" and "proposed_plan". The prompt that approves a
# proposal needs none, since every prompt is read while there is one.
_PLAN_MODE_WORDS = (b'lan"', plan_mode.ATTACHED.encode(), plan_mode.QUOTED.encode())
TURN_START_WORDS = (b'"task_started"', b'"turn_context"')
_REVIEW_WORDS = (b'"EnteredReviewMode"', b'"entered_review_mode"')
MODEL_OUTPUT_WORDS = (b'_call"', b'"assistant"', b'"AgentMessage"', b'"agent_message"')
# Only the second kind of record has a remote compaction's request.
USAGE_WORDS = (b'"token_count"', b'"token_usage_record"', f'"{NEW_CONTEXT_TOOL}"'.encode())

_CUT_BY_CODEX = "Warning: truncated output"  # How Codex opens a hook's output after cutting out its middle.


def words_of_interest(history: History) -> tuple[bytes, ...]:
    """A line with none of these cannot change `history`."""
    words: tuple[bytes, ...] = CHANGE_WORDS + TURN_START_WORDS + _PLAN_MODE_WORDS
    if history.holdings.documents:
        words += (patches.UPDATE.encode(),)
    if history.pending_updates:
        words += _PATCH_WORDS
    if history.pending_updates or history.has_patched_in_turn:
        words += (*TURN_END_WORDS, CELL_FAILED_WORD)
    if history.plan_mode.proposal:
        words += PROMPT_WORDS
    if history.awaits_model_output:
        words += MODEL_OUTPUT_WORDS + _REVIEW_WORDS + TURN_END_WORDS
    if history.awaits_usage:
        words += USAGE_WORDS
    return words


def patched_words(history: History) -> tuple[bytes, ...]:
    """The record of a patch to a document that is held has one of these: the end of that file's path, as a key."""
    file_names = dict.fromkeys(name.rpartition("/")[2] for name in history.holdings.documents)
    return tuple(f"{json.dumps(name, ensure_ascii=False)[1:]}:".encode(errors="replace") for name in file_names)


def records_in(text: bytes, offset: int = 0) -> list[records.Record]:
    """`offset` is where the line starts in its transcript."""
    try:
        return _records(schema.decode(text), offset)
    except schema.MALFORMED:
        return [records.Damaged()] if any(word in text for word in CHANGE_WORDS) else []


def _records(line: schema.Line, offset: int) -> list[records.Record]:
    match line.outer_type:
        case "response_item":
            return _item(line.read(schema.ResponseItem))
        case "compacted":
            return [_compaction(line.read(schema.Compacted).replacement_history or [])]
        case "event_msg":
            return _event(line, offset)
        case "turn_context":
            return [records.TurnFolder(ospath.spelled(line.read(schema.TurnContext).cwd))]
        case "token_usage_record":
            usage = line.read(schema.TokenUsage).usage
            return [records.Usage(usage.input_tokens, offset)] if usage else []
    return []


def _compaction(items: list[schema.ResponseItem]) -> records.Compacted:
    found = [record for item in items for record in _item(item)]
    ours = tuple(record for record in found if isinstance(record, records.OurMessage | records.ReviewAnswer))
    prompts = [text for item in items if item.role == "user" for text in schema.texts(item.content)]
    return records.Compacted(ours, tuple(prompt for prompt in prompts if prompt.startswith(plan_mode.QUOTED)))


def _item(item: schema.ResponseItem) -> list[records.Record]:
    if item.role == "developer":
        return [record for text in schema.texts(item.content) for record in developer_text(text)]
    if item.type == "function_call_output" and item.name == "proposed_plan":  # Codex itself put it in a new thread.
        return [records.PlanProposed("".join(schema.texts(item.output)))]
    if item.type.endswith("_call_output"):
        return [records.CellFailed()] if CELL_FAILED_WORD in bytes(item.output)[:100] else []
    if isinstance(item.id, str) and records.is_answer(item.id):
        return [records.ReviewAnswer(item.id)]
    if item.role == "assistant":
        return [records.AssistantText()]
    if item.type.endswith("_call"):
        worked = records.ModelWorked(asks_for_new_context=item.name == NEW_CONTEXT_TOOL)
        updates = patches.updates_in_call(str(item.name), item.input) if isinstance(item.input, str) else []
        return [worked, records.PatchWritten(tuple(updates))] if updates else [worked]
    return []


def developer_text(text: str) -> list[records.Record]:
    """What a developer message is to us. A quotation of a capture is nothing."""
    if text.startswith(MARKER):
        return [records.OurMessage(text)]
    if MARKER not in text:
        return []
    if text.startswith(_CUT_BY_CODEX):
        return [records.OurMessage(text, cut=True)]
    before, opening, rest = f"\n{text}".partition(f"\n{PLAIN_OPENING}{MARKER}")
    if opening:
        ours, _, after = rest.rpartition(f"\n{PLAIN_CLOSING}")
        return [records.ShellOutput(present=bool((before + after).strip())), records.OurMessage(MARKER + ours)]
    is_our_json_as_text = '{"hookSpecificOutput"' in text
    return [records.ShellOutput(present=True)] if is_our_json_as_text else []


def _event(line: schema.Line, offset: int) -> list[records.Record]:
    match line.kind:
        case "task_started":
            start = line.read(schema.TaskStarted)
            return [
                records.TurnStarted(start.turn_id, start.model_context_window, start.collaboration_mode_kind == "plan")
            ]
        case "UserMessage" | "user_message":
            return [records.Prompt(line.read(schema.UserMessage).text)]
        case "Plan":
            return [records.PlanProposed(line.read(schema.Part).text or "")]
        case "task_complete" | "turn_aborted":
            return [records.TurnEnded(was_interrupted=line.kind == "turn_aborted")]
        case "FileChange" | "patch_apply_end":
            patch = line.read(schema.FileChange)
            diffs = {
                ospath.spelled(path): each.unified_diff for path, each in patch.changes.items() if not each.move_path
            }
            return [records.PatchApplied(diffs)] if patch.status == "completed" else []
        case "thread_rolled_back":
            return [records.RolledBack()]
        case "EnteredReviewMode" | "entered_review_mode":
            return [records.ReviewStarted()]
        case "AgentMessage" | "agent_message":
            return [records.ModelWorked()]
        case "token_count":
            info = line.read(schema.TokenCount).info
            usage = info.last_token_usage if info else None
            return [records.Usage(usage.input_tokens, offset)] if usage else []
    return []
