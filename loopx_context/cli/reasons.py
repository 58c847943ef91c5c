"""Why a text was sent or withheld, in words. JSON has the short names."""

_IN_WORDS = {
    "cold": "the thread had no copy",
    "compacted": "the thread was compacted",
    "reverted": "the thread was reverted",
    "unverified": "an earlier copy could not be verified",
    "changed": "the text changed",
    "rewritten": "much of the text was rewritten",
    "long-chain": "the thread had a long chain of deltas",
    "too-large": "too large",
    "cut": "Codex cut it",
    "stopped": "stopped in LoopX",
    "index": "a list of plans to choose from",
    "unapproved": "an agent's unapproved change",
    "ok": "the earlier notice is over",
}


def in_words(reason: str) -> str:
    return _IN_WORDS.get(reason, reason)
