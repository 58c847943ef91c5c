"""What a thread's model holds, according to its transcript."""

from __future__ import annotations

import os

from xxhash import xxh3_64_intdigest

from loopx_context import fastjson
from loopx_context.codec.frame import MARKER, Capture
from loopx_context.codec.replay import Holdings, is_ours
from loopx_context.codex.transcript import rollout
from loopx_context.state import State, key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Starts the id of an injected review answer, and the name of a capture that restores one.
ANSWER_PREFIX = "loopx:review:"

_CHANGES = (MARKER.encode(), b'"compacted"', b'"thread_rolled_back"')
_ALWAYS = (*_CHANGES, b'"task_started"', ANSWER_PREFIX.encode())
_MODEL_OUTPUT = (b'_call"', b'"assistant"', b'"AgentMessage"', b'"agent_message"')
_TURN_MARKS = (b'"EnteredReviewMode"', b'"entered_review_mode"', b'"task_complete"', b'"turn_aborted"')
_USAGE = (b'"token_count"', b'"token_usage_record"')  # Only the second has a remote compaction's request.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError)
_RECENT_TURNS = 8  # A tool can outlive the turn that started it.
_MAX_LINEAGE = 200
_TIGHT_WINDOWS = 3
_MAX_BYTES_PER_TOKEN = 8
_ANCHOR_BYTES = 256
_WORTH_CACHING = 32 * 1024


class Evidence:
    def __init__(self) -> None:
        self.holdings = Holdings()
        self.lineage: list[str] = []  # This thread's id, then those that it was forked from.
        self.owners: list[str] = []  # In a subagent or reviewer: the lineage of the thread that it works for.
        self.turns: list[str] = []
        self.window: int | None = None  # The model's context window, in tokens.
        self.ceiling: int | None = None  # A size, in tokens, at which Codex compacted again and again.
        self.changes = 0  # Counts compactions and messages of ours.
        self.compacted_at = -1  # The value of `changes` at the last compaction.
        self.fresh = False  # There is no model output since the last compaction.
        self.in_review = 0  # Above 0 during Codex's /review, when model output is a child's.
        self.answers_unread: set[str] = set()  # Review answers that the next request will hold.
        self.answers_read: set[str] = set()
        self.offset = 0
        self.spans: list[tuple[str, int, int, int]] = []  # The lines that `holdings` rests on, each with a hash.
        self.usages: list[int] | None = None  # Request sizes since a compaction, while there are few.
        self.tight_windows = 0

    def scan(self, path: str, end: int | None = None) -> None:
        """Take in the file from `offset` on."""
        if self.offset == 0:
            self._inherit(path)
        scanner = rollout.Scanner(path, self._needles(), self.offset, end)
        for line in scanner:
            before = self.changes
            try:
                self._record(fastjson.loads(line), path)
            except _MALFORMED:
                self.lose("unverified")
            if self.changes != before:
                self.spans.append((path, scanner.offset - len(line), scanner.offset, xxh3_64_intdigest(line)))
            scanner.needles = self._needles()
        self.offset = scanner.offset
        if b'"compacted"' in scanner.tail:
            self.lose("compacted")

    def lose(self, reason: str) -> None:
        self.holdings.lose(reason)
        self.answers_unread, self.spans = set(), []
        self.changes += 1

    def _needles(self) -> tuple[bytes, ...]:
        output = _MODEL_OUTPUT + _TURN_MARKS if self.fresh or self.answers_unread or self.in_review else ()
        return _ALWAYS + output + (() if self.usages is None else _USAGE)

    def _inherit(self, path: str) -> None:
        """Start from the part of another transcript that a fork or revert refers to."""
        try:
            record = _first_record(path)
            if record["type"] != "session_meta":
                return
            meta = record["payload"]
            self.lineage.append(str(meta["id"]))
            base = meta.get("history_base")
            if base and len(self.lineage) < _MAX_LINEAGE and (source := rollout.find_base(path, base["thread_id"])):
                self.scan(source, base["end_byte_offset"])
                if self.offset != base["end_byte_offset"]:
                    self.lose("cold")
                elif _revert_matters(path, source, self.offset, str(meta["id"])):
                    self.holdings.doubt("reverted")
            if meta.get("forked_from_id") and meta["forked_from_id"] not in self.lineage:
                self.lineage.append(str(meta["forked_from_id"]))
            if meta.get("session_id") not in (None, meta["id"]):
                self.owners = _ancestry(path, str(meta["session_id"]))
        except (OSError, *_MALFORMED):
            self.lose("cold")
        self.offset = 0

    def _record(self, record: dict[str, Any], path: str) -> None:
        kind, payload = record["type"], record["payload"]
        if kind == "response_item":
            self._item(payload, path)
        elif kind == "compacted":
            self._note_compaction()
            self.lose("compacted")
            for item in payload.get("replacement_history") or []:
                if item.get("role") == "developer" or str(item.get("id")).startswith(ANSWER_PREFIX):
                    self._item(item, path)
            self.fresh, self.compacted_at = True, self.changes
        elif kind == "event_msg":
            self._event(payload, path)
        elif kind == "token_usage_record":
            self._note_usage(payload.get("usage"))

    def _item(self, item: dict[str, Any], path: str) -> None:
        if item.get("role") == "developer":
            for text in filter(is_ours, rollout.texts(item)):
                self.changes += 1
                self.on_captures(self.holdings.observe(text), path)
        elif str(item.get("id")).startswith(ANSWER_PREFIX):
            self.changes += 1
            self.answers_unread.add(item["id"])
        elif self.in_review:
            return
        elif item.get("role") == "assistant":
            self.fresh = False  # It may be a compaction's summary, so it does not prove that answers were read.
        elif item["type"].endswith("_call"):
            self._model_worked()

    def _event(self, event: dict[str, Any], path: str) -> None:
        kind = event["item"]["type"] if event["type"] == "item_completed" else event["type"]
        if kind == "task_started":
            self.in_review = max(0, self.in_review - 1)
            self.on_turn(event, path)
        elif kind == "thread_rolled_back":
            self.lose("cold")
        elif kind in ("EnteredReviewMode", "entered_review_mode"):
            # Counts turn starts: the review's own, and the next, in case Codex was killed before the end.
            self.in_review = 2 if self.fresh or self.answers_unread else 0
        elif kind in ("task_complete", "turn_aborted"):
            self.in_review = 0
            if self.fresh:  # No work followed the compaction, so the user asked for it: it is no loop.
                self.tight_windows, self.ceiling = 0, None
        elif kind in ("AgentMessage", "agent_message") and not self.in_review:
            self._model_worked()
        elif kind == "token_count" and event.get("info"):
            self._note_usage(event["info"].get("last_token_usage"))

    def _note_usage(self, usage: dict[str, Any] | None) -> None:
        if usage and self.usages is not None and (tokens := int(usage["input_tokens"])) not in (0, *self.usages):
            self.usages = [*self.usages, tokens] if len(self.usages) < 2 else None

    def on_captures(self, captures: list[Capture], path: str) -> None:
        self.answers_unread.update(capture.name for capture in captures if capture.name.startswith(ANSWER_PREFIX))

    def on_turn(self, event: dict[str, Any], path: str) -> None:
        self.turns = [*self.turns, event.get("turn_id", "")][-_RECENT_TURNS:]
        if (window := event.get("model_context_window")) and window != self.window:
            self.window, self.ceiling = int(window), None

    def _model_worked(self) -> None:
        self.fresh = False
        self.answers_read |= self.answers_unread
        self.answers_unread = set()

    def _note_compaction(self) -> None:
        """A window is tight when it had room for one request, beside the one that asks for its summary."""
        size = max(self.usages or [0])
        # A provider's count that the documents alone would exceed says nothing about them.
        held = sum(len(document.text) for document in self.holdings.documents.values())
        self.tight_windows = self.tight_windows + 1 if size * _MAX_BYTES_PER_TOKEN > held else 0
        if self.tight_windows >= _TIGHT_WINDOWS:
            self.ceiling = max(self.ceiling or 0, size)
        self.usages = []

    def read_afresh(self, path: str, lost_at: int = 0) -> None:
        if lost_at:
            self.scan(path, lost_at)
            self.lose("compacted")
        self.scan(path)


def _first_record(path: str) -> Any:
    return fastjson.loads(next(iter(rollout.Scanner(path, (b"",))), b""))


def _revert_matters(path: str, base: str, end: int, thread: str) -> bool:
    """Whether a revert may have undone a delivery or a compaction.

    Codex sometimes keeps the undone turns in the model's history, and no transcript shows it.
    """
    if not rollout.is_revert(path, thread):
        return False
    return any(rollout.Scanner(base, _CHANGES, end)) or not rollout.directly_follows(path, base, thread)


def _ancestry(near: str, thread: str) -> list[str]:
    """`thread` and those that it was forked from, as far as their transcripts can be read."""
    found = [thread]
    try:
        while len(found) < _MAX_LINEAGE and (path := rollout.find_base(near, found[-1])):
            if not (parent := _first_record(path)["payload"].get("forked_from_id")):
                break
            found.append(str(parent))
    except (OSError, *_MALFORMED):
        pass
    return found


def read(state: State, path: str, lost_at: int = 0) -> Evidence:
    """The evidence at `path`, read from where the cache stops. Nothing before the offset `lost_at` counts as held."""
    name = f"scan-{key(path)}"
    evidence = Evidence()
    cached = state.recall(name)
    if cached and cached["lost_at"] == lost_at and _still_there([cached["anchor"], *cached["evidence"]["spans"]]):
        vars(evidence).update(cached["evidence"], holdings=Holdings.from_plain(cached["holdings"]))
        offset, changes = evidence.offset, evidence.changes
        evidence.scan(path)
        if evidence.changes == changes and evidence.offset - offset < _WORTH_CACHING:
            return evidence
    else:
        evidence.read_afresh(path, lost_at)
    if evidence.offset:
        start = max(0, evidence.offset - _ANCHOR_BYTES)
        anchor = (path, start, evidence.offset, xxh3_64_intdigest(rollout.read_span(path, start, evidence.offset)))
        plain = {"evidence": {**vars(evidence), "holdings": None}, "holdings": evidence.holdings.to_plain()}
        state.remember(name, {**plain, "anchor": anchor, "lost_at": lost_at})
    return evidence


def _still_there(spans: list[tuple[str, int, int, int]]) -> bool:
    try:
        return all(
            os.path.isfile(path) and xxh3_64_intdigest(rollout.read_span(path, start, end)) == digest
            for path, start, end, digest in spans
        )
    except OSError:
        return False
