"""Why a text was sent, in words. JSON has only the short names."""

_IN_WORDS = {
    "cold": "the thread had no copy",
    "compacted": "the thread was compacted",
    "reverted": "the thread was reverted",
    "unverified": "an earlier copy could not be verified",
    "changed": "the text changed",
    "rewritten": "much of the text was rewritten",
    "long-chain": "the thread had a long chain of deltas",
}
_SPEAK_FOR_THEMSELVES = ("compacted", "reverted", "changed")


def in_words(reason: str) -> str:
    return _IN_WORDS.get(reason, reason)


def explanation(reason: str) -> str:
    """To end a line that has the short name."""
    return f". Reason: {_IN_WORDS[reason]}" if reason in _IN_WORDS and reason not in _SPEAK_FOR_THEMSELVES else ""
