"""Whether a failed turn is worth another try, by Codex's own type for its error."""

from __future__ import annotations

import re
from typing import Literal

from loopx_context.codex.server.events import Error

Outlook = Literal["rate-limit", "transient", "permanent"]

_RATE_LIMITS = {"rateLimitExceeded", "usageLimitExceeded"}
_TRANSIENT = {"serverOverloaded", "internalServerError", "flexUnavailable", "policyCapacityUnavailable"}
_OF_THE_CONNECTION = {
    "httpConnectionFailed",
    "responseStreamConnectionFailed",
    "responseStreamDisconnected",
    "responseTooManyFailedAttempts",
}
_BROKEN_STREAM = "stream disconnected before completion"


def outlook(error: Error) -> Outlook:
    info = error.codex_error_info or "other"
    kind, details = next(iter(info.items()), ("other", None)) if isinstance(info, dict) else (info, None)
    status = details.get("httpStatusCode") if isinstance(details, dict) else None
    if kind == "other":  # Codex 0.154.0 has no type for these two.
        named = re.match(r"unexpected status (\d{3})", error.message)
        status = int(named[1]) if named else None
        kind = "httpConnectionFailed" if named or error.message.startswith(_BROKEN_STREAM) else kind
    if kind in _RATE_LIMITS or status == 429:
        return "rate-limit"
    is_the_servers_fault = status is None or status == 408 or status >= 500
    return "transient" if kind in _TRANSIENT or (kind in _OF_THE_CONNECTION and is_the_servers_fault) else "permanent"
