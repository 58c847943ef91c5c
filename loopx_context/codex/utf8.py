"""Names that Codex cannot take.

A file name may be any bytes, and Python keeps those that are not UTF-8 as lone surrogates. Codex takes every path
as JSON or TOML text, which cannot hold them. So such a name is refused before it gets there, with a way out.
"""

from __future__ import annotations

import sys

from loopx_context.errors import ContextError, printable
from loopx_context.store.state import State


def is_utf8(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def not_utf8(name: str, what: str, fix: str) -> ContextError:
    return ContextError("bad_encoding", f"{what} {printable(name)} is not valid UTF-8, which Codex needs", fix)


def require_utf8(name: str, what: str, fix: str) -> None:
    if not is_utf8(name):
        raise not_utf8(name, what, fix)


def require_utf8_hook(state: State) -> None:
    """A hook's command names the state directory and this interpreter."""
    require_utf8(state.home, "the state directory", "rename it, or choose another with LOOPX_CONTEXT_HOME")
    require_utf8(sys.executable, "the interpreter's path", "install loopx-context in a folder with another name")
