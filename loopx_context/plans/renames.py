"""Guessing where a missing Goal has gone. This looks only at names and sizes, and opens no file."""

from __future__ import annotations

import os
from contextlib import suppress
from itertools import islice

_MAX_FOLDERS = 300
_SKIPPED = {".git", "node_modules", ".venv", "venv", "target", "__pycache__"}


def new_name(root: str, path: str, size: int) -> str | None:
    """The only file with the same extension and `size`: first beside `path`, then in the whole project."""
    extension = os.path.splitext(path)[1]
    for start in dict.fromkeys([os.path.dirname(f"{root}/{path}"), root]):
        found = []
        for folder, subfolders, names in islice(os.walk(start), _MAX_FOLDERS):
            subfolders[:] = sorted(set(subfolders) - _SKIPPED)
            for name in names:
                with suppress(OSError):
                    if name.endswith(extension) and os.lstat(f"{folder}/{name}").st_size == size:
                        found.append(os.path.relpath(f"{folder}/{name}", root))
        if len(found) == 1 and size > 0:
            return found[0]
    return None
