"""How many bytes of a thread's documents make one token.

Codex's limits are in tokens, and we have bytes. Real plans have 3.3 to 4.7 bytes a token, and lists of hashes under 2.
A transcript gives the tokens of whole requests only. But a Goal that is large enough for a limit to matter is most of
its thread's first request, and that request is about as long as the transcript is by then.
"""

from msgspec import Struct

ESTIMATE = 4.0
_HIGHEST_BELIEVED = 4.7  # A transcript is longer than the text in it, so its figure errs upwards.
# A count outside these is not of the text. The provider may have made it up, or the request has images.
MIN_BYTES_PER_TOKEN = 1
MAX_BYTES_PER_TOKEN = 8


class Density(Struct, frozen=True):
    bytes_per_token: float = ESTIMATE
    awaits_count: bool = True

    def after_request(self, tokens: int, transcript_bytes: int, held_bytes: int) -> "Density":
        if not self.awaits_count or tokens <= 0:
            return self
        ratio = transcript_bytes / tokens
        is_mostly_ours = held_bytes <= transcript_bytes <= 2 * held_bytes
        is_plausible = MIN_BYTES_PER_TOKEN <= ratio <= MAX_BYTES_PER_TOKEN
        return Density(
            min(ratio, _HIGHEST_BELIEVED) if is_mostly_ours and is_plausible else ESTIMATE, awaits_count=False
        )

    def after_compaction(self) -> "Density":
        """From now on the transcript has more than a request does."""
        return Density(self.bytes_per_token, awaits_count=False)
