"""What to send a thread, given its documents and what it holds."""

from __future__ import annotations

from loopx_context.codec import decide
from loopx_context.codec.frame import Capture
from loopx_context.codec.replay import ALL_CLEAR, MAX_FAILURES, Holdings
from loopx_context.codex.transcript.evidence import ANSWER_PREFIX
from loopx_context.errors import printable
from loopx_context.goals.sources import Source
from loopx_context.state import State

BYTES_PER_TOKEN = 4


def room(*limits: int | None) -> float:
    """The bytes that all documents may take: a third of the smallest known limit, which is in tokens."""
    return min((limit * BYTES_PER_TOKEN / 3 for limit in limits if limit is not None), default=float("inf"))


class Step:
    """What one document needs. With no capture it is an exact reuse."""

    def __init__(self, name: str, reason: str, revision: str | None, capture: Capture | None = None) -> None:
        self.name, self.reason, self.revision, self.capture = name, reason, revision, capture

    @property
    def kind(self) -> str:
        return self.capture.kind if self.capture else "reuse"

    @property
    def size(self) -> int:
        return len(self.capture.wire) if self.capture else 0


class Plan:
    def __init__(
        self,
        state: State,
        sources: list[Source],
        holdings: Holdings,
        space: float,
        *,
        deltas: bool = True,
        retry_cut: bool = False,
        withdraw: bool = True,
    ) -> None:
        """`retry_cut` sends a text again that Codex has cut. `withdraw` retires held documents that have no source."""
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self.texts: list[bytes] = []  # The documents that the thread does not hold yet.
        self._state, self._holdings, self._space = state, holdings, space
        self._deltas, self._retry_cut = deltas, retry_cut
        for source in sources:
            self._add(source.copy())
        names = {source.name for source in sources}
        for name in sorted({*holdings.documents, *holdings.doubted}):
            if withdraw and name not in names and not name.startswith(ANSWER_PREFIX):
                news = f"{name} is no longer delivered to this thread."
                self.warnings.append(printable(news))
                self._notify(name, "withdrawn", f"{news} Do not rely on it.")

    @property
    def captures(self) -> list[Capture]:
        return [step.capture for step in self.steps if step.capture]

    def _add(self, source: Source) -> None:
        if not source.withheld:
            self._add_text(source)
        topic, _ = self._holdings.notices.get(source.name, (None, b""))
        if topic == "stopped" and source.live:
            self._notify(source.name, ALL_CLEAR, f"The owner resumed the Goal in {source.name}. It is live work again.")
        elif topic and not source.problems:
            self._notify(source.name, ALL_CLEAR, _OVER.format(source.name))
        if source.problems:
            self.warnings += [problem for _, problem in source.problems]
            self._notify(source.name, source.problems[0][0], " ".join(problem for _, problem in source.problems))

    def _add_text(self, source: Source) -> None:
        document, held = source.document, self._holdings.documents.get(source.name)
        if held and (source.stale or not document or held.text == document.text):
            self._space -= len(held.text)
            self.steps.append(Step(source.name, "unchanged", held.revision))
            return
        if not document:
            return
        self.texts.append(document.text)
        if len(document.text) > self._space:
            problem = f"{source.name} is too large for this model's context or compaction limit, {_NOT_SENT}"
            source.withhold(self._state, "too-large", problem)
        elif self._holdings.failures.get(document.revision, 0) >= MAX_FAILURES and not self._retry_cut:
            problem = f"Codex cut or altered {source.name} (`loopx-context doctor` tells why), {_NOT_SENT}"
            source.withhold(self._state, "cut", problem)
        else:
            self._space -= len(document.text)
            base = held if self._deltas else None
            capture, reason = decide.decide(document, base, "changed" if held else self._holdings.loss)
            self.steps.append(Step(source.name, reason, document.revision, capture))

    def _notify(self, name: str, topic: str, text: str) -> None:
        if self._holdings.notices.get(name) != (topic, text.encode()):
            self.steps.append(Step(name, topic, None, decide.notice(name, topic, text)))


_NOT_SENT = "so this thread has no complete, current copy."
_OVER = "The earlier notice about {} no longer applies. Your latest copy, with its deltas, is current."
