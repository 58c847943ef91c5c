"""Which documents fit into the part of a model's context that we allow ourselves."""

from __future__ import annotations

from collections.abc import Iterable

from loopx_context.codec.encode import Document
from loopx_context.codec.replay import Holdings
from loopx_context.core.documents import is_goal

BYTES_PER_TOKEN = 4
_SHARE_OF_CONTEXT = 1 / 3


def room(*limits: int | None) -> float:
    """The bytes that all documents may take. Each limit is in tokens, and None if it is unknown."""
    known = [limit for limit in limits if limit is not None]
    return min(known) * BYTES_PER_TOKEN * _SHARE_OF_CONTEXT if known else float("inf")


def too_large(documents: Iterable[Document], holdings: Holdings, space: float) -> set[str]:
    """The names of the documents that are not to be sent. The order in which they are given does not matter.

    What the thread already holds takes its room first, since it cannot be taken back. A document that it does not hold
    must fit beside those texts and all their deltas. An edit needs room only for the text's growth: to withhold it
    because of earlier edits would leave the model with a wrong Goal.
    """
    held = holdings.documents
    space -= sum(len(copy.text) for copy in held.values())
    delta_bytes = sum(copy.delta_bytes for copy in held.values())

    def growth(document: Document) -> int:
        return len(document.text) - (len(held[document.name].text) if document.name in held else 0)

    def priority(document: Document) -> tuple[bool, bool, bool, int, str]:
        """Goals, then the agenda, then what gives way. Among equals, those that are held, and then the smallest."""
        name = document.name
        return document.gives_way, not is_goal(name), name not in held, growth(document), name

    left_out = set()
    for document in sorted(documents, key=priority):
        needed = growth(document)
        available = space if document.name in held else space - delta_bytes
        if needed > max(available, 0):
            left_out.add(document.name)
        else:
            space -= needed
    return left_out
