"""The texts that agents put in the ledger: how long they may be, and the check of each before it is stored."""

from __future__ import annotations

from loopx_context.errors import ContextError

MAX_SUMMARY = 600
MAX_TEXT = 20_000


def checked(label: str, text: str, limit: int = MAX_TEXT) -> str:
    """`text`, if it may be stored. `label` names it in the error."""
    if not text.strip():
        raise ContextError("empty_text", f"{label} is empty", "give it some text")
    if len(text) > limit:
        raise ContextError(
            "too_long", f"{label} has {len(text):,} characters, and the limit is {limit:,}", "shorten it"
        )
    try:
        text.encode()
    except UnicodeError:
        raise ContextError("bad_encoding", f"{label} is not valid UTF-8", "check your terminal's encoding") from None
    return text


def checked_summary(label: str, text: str | None) -> str | None:
    """As `checked`, for a short text that may be left out."""
    return None if text is None else checked(label, text, MAX_SUMMARY)
