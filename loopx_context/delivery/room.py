"""Which documents fit into the part of a model's context that we allow ourselves.

Codex's limits are in tokens, and loopx-context assumes 4 bytes a token. If the documents make up at least half of a
thread's first request, it uses the provider's token count for that request instead, which gives the real ratio to
within about a sixth. A ratio above 4.7 bytes a token is taken as 4.7. Fewer bytes a token means less room, which can
keep a new document out. But a Goal that the thread has already worked with is withheld for that reason only if it
also causes a compaction loop.
"""

from __future__ import annotations

from collections.abc import Container, Iterable

from msgspec import Struct

from loopx_context.codec.encode import Document
from loopx_context.codec.replay import Holdings
from loopx_context.codex.transcript.density import ESTIMATE
from loopx_context.plans.documents import is_goal

_SHARE_OF_CONTEXT = 1 / 3


class Room(Struct, frozen=True):
    """The bytes that all documents may take."""

    size: float
    extra_for_known: float = 0  # On top of that, for the text of a document that the thread has already had.

    def for_deltas(self, name: str, holdings: Holdings) -> float:
        """What is left for the deltas of a document that is held."""
        deltas_of_others = holdings.delta_bytes - holdings.documents[name].delta_bytes
        return self.size - holdings.text_bytes - deltas_of_others


def room(window: int | None, ceiling: int | None = None, bytes_per_token: float = ESTIMATE) -> Room:
    """The context window, and the size at which Codex was seen to loop, are in tokens. None means unknown.

    If a count shows that the text takes more tokens than was estimated, the room shrinks. A Goal that was let in on the
    estimate must not be dropped for that, so known documents keep the estimated room, unless Codex is looping.
    """

    def share_of(tokens: int | None, ratio: float) -> float:
        return float("inf") if tokens is None else tokens * ratio * _SHARE_OF_CONTEXT

    below_ceiling = share_of(ceiling, bytes_per_token)
    counted = min(share_of(window, bytes_per_token), below_ceiling)
    estimated = min(share_of(window, ESTIMATE), below_ceiling)
    return Room(counted, estimated - counted if estimated > counted else 0)


def too_large(
    documents: Iterable[Document], holdings: Holdings, room: Room, ever_held: Container[str] = ()
) -> set[str]:
    """The names of the documents that are not to be sent. The order in which they are given does not matter.

    What the thread already holds takes its room first, since it cannot be taken back. A document that it does not hold
    must fit beside those texts and all their deltas. An edit needs room only for the text's growth: to withhold it
    because of earlier edits would leave the model with a wrong Goal.
    """
    held = holdings.documents
    space = room.size - holdings.text_bytes

    def growth(document: Document) -> int:
        return len(document.text) - (len(held[document.name].text) if document.name in held else 0)

    def priority(document: Document) -> tuple[bool, bool, bool, int, str]:
        """Goals, then the agenda, then what gives way. Among equals, those that are held, and then the smallest."""
        name = document.name
        return document.gives_way, not is_goal(name), name not in held, growth(document), name

    left_out = set()
    for document in sorted(documents, key=priority):
        needed = growth(document)
        available = space if document.name in held else space - holdings.delta_bytes
        if document.name in ever_held:
            available += room.extra_for_known
        if needed > max(available, 0):
            left_out.add(document.name)
        else:
            space -= needed
    return left_out
