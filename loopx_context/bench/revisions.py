"""The revisions that `bench` replays: from a folder, from git, or made up from one file."""

from __future__ import annotations

import re
import subprocess
from collections import Counter
from itertools import groupby
from pathlib import Path

from loopx_context.errors import ContextError
from loopx_context.inputs import Reader
from loopx_context.sources import files
from loopx_context.sources.text import to_utf8

_LIMIT = 64 << 20
_ABOUT_THE_FOLDER = re.compile(
    r"sources?|commits|licen[cs]e(-.*)?|copying|notice|readme|authors|credits|attribution", re.IGNORECASE
)


def from_file(path: Path, encoding: str | None = None) -> bytes:
    return files.read(Reader(), files.File("/", str(path.absolute()), encoding, _LIMIT)).text


def with_one_edit(text: bytes) -> list[bytes]:
    """The text, and then the text with a line in its middle reworded."""
    lines = text.splitlines(keepends=True) or [b""]
    middle = len(lines) // 2
    place = next((index for index in range(middle, len(lines)) if lines[index].strip()), middle)
    content = lines[place].rstrip(b"\r\n")
    lines[place] = content + b" (revised)" + lines[place][len(content) :]
    return [text, b"".join(lines)]


def from_folder(folder: Path) -> list[bytes]:
    """Its revisions in the order of their names, with numbers compared as numbers.

    Notes such as SOURCE.txt are left out, and so is a file of another kind than most of those with a number.
    """
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    paths = [path for path in paths if not _ABOUT_THE_FOLDER.fullmatch(path.stem)]
    if not paths:
        raise ContextError("no_history", f"{folder} has no revisions", "give a folder with one file for each revision")
    numbered = [path for path in paths if re.search(r"\d", path.name)] or paths
    [(extension, _)] = Counter(map(_extension, numbered)).most_common(1)
    paths = [path for path in paths if _extension(path) == extension]
    paths.sort(key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(30), path.name))
    return [from_file(path) for path in paths]


def _extension(path: Path) -> str:
    """One spelling for each kind of file. The number in `PLAN.md.3` is no extension."""
    suffix = path.suffix.lower()
    return "" if suffix[1:].isdecimal() else {".markdown": ".md", ".yml": ".yaml"}.get(suffix, suffix)


def from_git(path: Path, encoding: str | None = None) -> list[bytes]:
    """Each committed text, through renames, and then the working copy, without repeats."""
    current = from_file(path, encoding)
    committed = [to_utf8(_git(path, "cat-file", "blob", blob), path.name, encoding) for blob in _blobs(path)]
    if not committed:
        raise ContextError("no_history", f"{path} is not committed to git", "commit it, or use --history")
    return [text for text, _ in groupby([*committed, current])]


def _blobs(path: Path) -> list[str]:
    """The ids of the file's committed texts, oldest first."""
    log = _git(path, "log", "--follow", "--first-parent", "-m", "--raw", "--no-abbrev", "--format=", "--", path.name)
    blobs = []
    for line in reversed(log.splitlines()):
        if line.startswith(b":"):
            _old_mode, _new_mode, _old_blob, new_blob, *_ = line.split()
            is_deletion = not new_blob.strip(b"0")
            if not is_deletion:
                blobs.append(new_blob.decode())
    return blobs


def _git(path: Path, *arguments: str) -> bytes:
    try:
        argv = ["git", "--literal-pathspecs", *arguments]
        return subprocess.run(argv, cwd=path.absolute().parent, capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise ContextError("no_history", "--git needs git on PATH", "install it, or use --history") from None
    except subprocess.CalledProcessError as error:
        first_line = error.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise ContextError("no_history", f"git has no history of {path} ({first_line})", "use --history") from None
