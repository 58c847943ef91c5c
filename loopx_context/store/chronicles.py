"""Each Goal file's chronicle, and beside it the text that was last approved. Neither is ever pruned."""

from __future__ import annotations

import os
from contextlib import suppress

from loopx_context import gate
from loopx_context.changes.chronicle import Chronicle
from loopx_context.codec.frame import digest
from loopx_context.store import json_files
from loopx_context.store.snapshots import HEADER
from loopx_context.store.state import State, key
from loopx_context.system.files import read_file, remove_file
from loopx_context.system.reader import Reader

_LOCK_PATIENCE = 2.0
_MAX_MISSING = 20


def _folder(root: str) -> str:
    return f"chronicles/{key(root)}"


def _name(root: str, path: str, ending: str = "json") -> str:
    return f"{_folder(root)}/{key(path)}.{ending}"


def load(state: State, reader: Reader, root: str, path: str) -> Chronicle | None:
    found = json_files.load(state, reader, _name(root, path), Chronicle)
    return found if found and found.revisions else None


def of_checkout(state: State, root: str) -> list[Chronicle]:
    names = [f"{_folder(root)}/{name}" for name in gate.listing(state.path(_folder(root))) or ()]
    found = [json_files.load(state, Reader(), name, Chronicle) for name in names if name.endswith(".json")]
    return sorted((each for each in found if each and each.revisions), key=lambda chronicle: chronicle.path)


def of_missing_files(state: State, root: str) -> list[Chronicle]:
    """The latest first."""
    found = [each for each in of_checkout(state, root) if not os.path.lexists(f"{root}/{each.path}")]
    return sorted(found, key=lambda chronicle: chronicle.latest.time, reverse=True)[:_MAX_MISSING]


def replace(state: State, root: str, old: Chronicle | None, new: Chronicle, approved_text: bytes | None) -> bool:
    """Tells whether it worked. It leaves a chronicle alone that is no longer `old`: another thread was first."""
    with suppress(OSError), state.lock(f"cache/chronicles-{key(root)}.lock") as lock:
        lock.acquire(_LOCK_PATIENCE)
        if load(state, Reader(), root, new.path) == old:
            os.makedirs(state.path("chronicles"), 0o700, exist_ok=True)
            if approved_text is not None:
                state.write(_name(root, new.path, "approved"), HEADER + approved_text, durable=False)
            changes_before = old.changes if old else ()
            state.write(_name(root, new.path), json_files.encode(new), durable=new.changes != changes_before)
            return True
    return False


def approved_text(state: State, root: str, chronicle: Chronicle) -> bytes | None:
    try:
        text = read_file(state.path(_name(root, chronicle.path, "approved"))).removeprefix(HEADER)
    except OSError:
        return None
    return text if digest(text) == chronicle.approved else None


def forget(state: State, root: str, path: str) -> None:
    """One with unapproved changes stays, or to register the file again would approve them."""
    if (found := load(state, Reader(), root, path)) and found.unapproved:
        return
    for ending in ("json", "approved"):
        remove_file(state.path(_name(root, path, ending)))


def move(state: State, old_root: str, new_root: str) -> None:
    with suppress(OSError):
        os.rename(state.path(_folder(old_root)), state.path(_folder(new_root)))
