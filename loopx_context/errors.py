"""Expected failures, and the escaping that keeps their text harmless on a terminal."""

from msgspec import Struct

MAX_QUOTATION = 400  # Characters. A project's files decide parts of a message, so each part has a bound.


class ContextError(Exception):
    """A failure that the user can act on: its cause in `problem`, and the way out in `fix`.

    It prints as one line. `code` and `details` go into the JSON error object.
    """

    def __init__(self, code: str, message: str, fix: str = "", **details: object) -> None:
        super().__init__(f"{message}: {fix}" if fix else message)
        self.code = code
        self.problem = message
        self.fix = fix
        self.details = details


class CaptureError(ContextError):
    """A capture is cut, altered, of an unknown version, or lacks its base."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__("bad_capture", message, fix)


class Fault(Struct, frozen=True):
    """A ContextError as a value."""

    code: str
    problem: str
    fix: str = ""

    @classmethod
    def of(cls, error: ContextError) -> "Fault":
        return cls(error.code, error.problem, error.fix)

    def as_error(self) -> ContextError:
        return ContextError(self.code, self.problem, self.fix)


# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNSAFE = (("\x00", "\x1f"), ("\x7f", "\x9f"), ("\u2028", "\u202e"), ("\u2066", "\u2069"), ("\ud800", "\udfff"))


def printable(text: str, keep: str = "") -> str:
    """`text` with everything that could steer a terminal written as an escape, except the characters in `keep`."""
    if text.isprintable():
        return text
    unsafe = {c for c in set(text) - set(keep) if any(low <= c <= high for low, high in _UNSAFE)}
    return text.translate({ord(c): ascii(c)[1:-1] for c in unsafe})


def quoted(text: str, limit: int = MAX_QUOTATION) -> str:
    """The start of `text`, made printable."""
    shown = printable(text[: limit + 1])
    return shown if len(shown) <= limit else f"{shown[:limit]}…"


def cause(error: BaseException) -> str:
    """Why an operation failed, in a few words."""
    return (error.strerror if isinstance(error, OSError) else None) or str(error) or type(error).__name__
