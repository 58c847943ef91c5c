"""Replaying a transcript, and those that it continues, into what its model holds."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from loopx_context import gate
from loopx_context.codex.transcript import parse, schema, sessions
from loopx_context.codex.transcript.history import History, after_loss, after_revert, doubting_own_patches, fold
from loopx_context.codex.transcript.lines import Scanner
from loopx_context.codex.transcript.records import Record
from loopx_context.codex.transcript.sessions import Sessions
from loopx_context.system.deadline import Deadline

MAX_LINEAGE = 200
_STRETCH_BYTES = 32 << 20  # Between two chances to keep the progress.
_MAX_SPAN_BYTES = 16 << 20  # A longer line is not worth checking again at every hook.

Watcher = Callable[[History, Record], None]  # Is given each record, with the history before it.


class Span(Struct, frozen=True, array_like=True):
    """A line that the holdings rest on."""

    path: str
    start: int
    end: int
    checksum: bytes


class Scan(Struct, frozen=True):
    """A transcript, replayed up to `offset`. A later replay goes on from there."""

    path: str
    end: int | None = None  # Where to stop, in a transcript that another continues.
    offset: int = 0
    anchor: bytes = b""  # The bytes just before `offset`.
    lost_at: int = 0  # An offset at which a loss was assumed, though no record shows it.
    history: History = History()
    spans: tuple[Span, ...] = ()
    lineage: tuple[str, ...] = ()  # The thread's id, then those that it was forked from.
    owners: tuple[str, ...] = ()  # In a subagent or reviewer: the lineage of the thread that it works for.
    started: float | None = None  # When this file was begun.
    shows_warnings: bool = True  # `codex exec` does not.
    records_commands: bool = True  # A legacy transcript does not.
    compaction_is_being_written: bool = False

    @property
    def latest_history(self) -> History:
        return after_loss(self.history, "compacted") if self.compaction_is_being_written else self.history

    def spans_by_file(self) -> dict[str, tuple[tuple[tuple[int, int], ...], list[bytes]]]:
        """For `gate.spans`: each file's ranges, and what they must give."""
        found = {}
        for path in dict.fromkeys(span.path for span in self.spans):
            spans = [span for span in self.spans if span.path == path]
            found[path] = tuple((span.start, span.end) for span in spans), [span.checksum for span in spans]
        return found

    def can_go_on_with(self, lost_at: int) -> bool:
        """Whether it has already assumed a loss at that offset, or has yet to get there."""
        return self.lost_at == lost_at or max(self.offset, self.lost_at) <= lost_at

    def still_holds(self) -> bool:
        """Whether the files still have the bytes that this rests on."""
        return _anchor(self.path, self.offset) == self.anchor and all(
            gate.spans(path, ranges) == checksums for path, (ranges, checksums) in self.spans_by_file().items()
        )


class OutOfTime(Exception):
    """The transcript is too long for one call."""


class Transcripts:
    """Replays transcripts, and reads no part of one twice.

    `recall(path, end)` gives a scan that an earlier run has left. `progress` has the latest scan of each long file, by
    the same two values, so that a call which runs out of time can leave it for the next.
    """

    def __init__(
        self,
        deadline: Deadline | None = None,
        recall: Callable[[str, int | None], Scan | None] | None = None,
    ) -> None:
        self._deadline = deadline or Deadline()
        self._recall = recall
        self.progress: dict[tuple[str, int | None], Scan] = {}
        self._scans: dict[tuple[str, int | None], Scan] = {}
        self._homes: dict[str, Sessions] = {}

    def replay(self, path: str, lost_at: int = 0, watcher: Watcher | None = None) -> Scan:
        """Nothing before the offset `lost_at` counts as held. A watcher sees all of this file, but no base."""
        scan = None if watcher else self._earlier(path, None)
        if scan is None or not scan.can_go_on_with(lost_at):
            scan = self._inherit(Scan(path), depth=0)
        if scan.lost_at != lost_at:
            scan = self._advance(scan, lost_at, watcher)
            scan = replace(scan, history=after_loss(scan.history, "compacted"), spans=(), lost_at=lost_at)
        self._scans[path, None] = scan = self._advance(scan, None, watcher)
        return scan

    def of_owner(self, scan: Scan) -> Scan | None:
        """The latest transcript of the thread that a subagent or reviewer works for, if it can be read in time."""
        try:
            paths = self._sessions(scan.path).paths()
            path = next((path for path in paths if sessions.thread_of(path) == scan.owners[0]), None)
            return self.replay(path) if path else None
        except (OSError, OutOfTime):
            return None

    def _earlier(self, path: str, end: int | None) -> Scan | None:
        scan = self._scans.get((path, end))
        if scan is None and self._recall:
            scan = self._recall(path, end)
        return scan if scan and scan.offset > 0 and scan.still_holds() else None

    def _advance(self, scan: Scan, end: int | None, watcher: Watcher | None = None) -> Scan:
        while True:
            scanner = Scanner(scan.path, _words(scan.history, watcher), scan.offset, end, _STRETCH_BYTES)
            scan = _take_in(scan, scanner, watcher)
            if scanner.finished:
                return replace(scan, compaction_is_being_written=end is None and parse.COMPACTION_WORD in scanner.tail)
            self.progress[scan.path, scan.end] = scan
            if self._deadline.passed:
                raise OutOfTime

    def _inherit(self, scan: Scan, depth: int) -> Scan:
        """`scan` at the start of its file: with its ancestry, and with what it takes over as a fork or a revert."""
        meta = session_meta(scan.path)
        if meta is None:
            return scan
        started = meta.timestamp.timestamp() if meta.timestamp else None
        scan = replace(
            scan,
            started=started,
            shows_warnings=meta.source != "exec",
            records_commands=meta.history_mode == "paginated",
        )
        lineage = [meta.id]
        if meta.history_base and depth < MAX_LINEAGE and (base := self._base(scan.path, meta.history_base, depth)):
            history = base.history
            if base.offset != meta.history_base.end_byte_offset:
                history = after_loss(history, "cold")
            elif self._revert_matters(scan.path, base, meta.id):
                history = after_revert(history)
            elif sessions.is_revert(scan.path, meta.id) or meta.session_id not in (None, meta.id):
                history = doubting_own_patches(history)  # A subagent is not given its parent's calls.
            scan = replace(scan, history=history, spans=base.spans, owners=base.owners)
            lineage += base.lineage
        if meta.forked_from_id:
            lineage.append(meta.forked_from_id)
        if meta.session_id not in (None, meta.id):
            scan = replace(scan, owners=self._ancestry(scan.path, meta.session_id))
        return replace(scan, lineage=tuple(dict.fromkeys(lineage)))

    def _base(self, near: str, reference: schema.HistoryBase, depth: int) -> Scan | None:
        end = reference.end_byte_offset
        try:
            path = self._sessions(near).find(reference.thread_id)
            if path is None:
                return None
            scan = self._earlier(path, end) or self._inherit(Scan(path, end), depth + 1)
            self._scans[path, end] = scan = self._advance(scan, end)
        except OSError:
            return None
        return scan

    def _revert_matters(self, path: str, base: Scan, thread: str) -> bool:
        """Whether a revert may have undone a delivery, a compaction or a patch to a document.

        Codex sometimes keeps the undone turns in the model's history, and no transcript shows it.
        """
        if not sessions.is_revert(path, thread):
            return False
        words = parse.TEXT_CHANGE_WORDS + parse.patched_words(base.history)
        undid_a_change = any(Scanner(base.path, words, base.offset))
        return undid_a_change or not self._sessions(path).directly_follows(path, base.path, thread)

    def _ancestry(self, near: str, thread: str | None) -> tuple[str, ...]:
        """`thread` and those that it was forked from, as far as their transcripts can be read."""
        found: list[str] = []
        while thread and len(found) < MAX_LINEAGE:
            found.append(thread)
            try:
                path = self._sessions(near).find(thread)
                meta = session_meta(path) if path else None
            except OSError:
                break
            thread = meta.forked_from_id if meta else None
        return tuple(found)

    def _sessions(self, near: str) -> Sessions:
        home = sessions.home_of(near)
        if home not in self._homes:
            self._homes[home] = Sessions(home)
        return self._homes[home]


def _words(history: History, watcher: Watcher | None) -> tuple[bytes, ...]:
    """A watcher also sees each piece of the model's work."""
    return parse.words_of_interest(history) + (parse.MODEL_OUTPUT_WORDS if watcher else ())


def _take_in(scan: Scan, scanner: Scanner, watcher: Watcher | None) -> Scan:
    history, spans = scan.history, list(scan.spans)
    for line in scanner:
        changes, holdings = history.changes, history.holdings
        for record in parse.records_in(line, scanner.line_start):
            if watcher:
                watcher(history, record)
            history = fold(history, record)
        if history.changes != changes or history.holdings != holdings:
            if history.holdings.documents or history.holdings.notices or history.answers_unread:
                spans += _span(scan.path, scanner.line_start, scanner.offset)
            else:
                spans = []
        scanner.words = _words(history, watcher)
    offset = scanner.offset
    return replace(scan, offset=offset, anchor=_anchor(scan.path, offset) or b"", history=history, spans=tuple(spans))


def _span(path: str, start: int, end: int) -> list[Span]:
    checksums = gate.spans(path, ((start, end),)) if end - start <= _MAX_SPAN_BYTES else None
    return [Span(path, start, end, checksum) for checksum in checksums or []]


def _anchor(path: str, offset: int) -> bytes | None:
    length = min(offset, gate.ANCHOR_BYTES)
    try:
        data = gate.read(path, length, offset - length)
    except OSError:
        return None
    return data if isinstance(data, bytes) else None


def session_meta(path: str) -> schema.SessionMeta | None:
    try:
        line = schema.decode(next(iter(Scanner(path, (b"",))), b""))
        return line.read(schema.SessionMeta) if line.kind == "session_meta" else None
    except schema.MALFORMED:
        return None


def model_was_asked_since(path: str, offset: int) -> bool:
    """Whether a tool's output and then another tool call were recorded after `offset`."""
    output, call = (b'_call_output"',), (b'_call"',)
    scanner = Scanner(path, output, offset)
    for _ in scanner:
        if scanner.words == call:
            return True
        scanner.words = call
    return False
