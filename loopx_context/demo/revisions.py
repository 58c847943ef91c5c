"""The revisions that `bench` replays: from a folder, from git, or made up from one file."""

from __future__ import annotations

import re
import subprocess
from itertools import groupby
from pathlib import Path

from loopx_context.errors import ContextError
from loopx_context.plans import files
from loopx_context.plans.entry import File
from loopx_context.plans.files import to_utf8
from loopx_context.system.reader import Reader

_LIMIT = 64 << 20
# The names of files that tell about a history. With a digit, a name is a revision's, unless it is like LICENSE-2.0.
_NOTE = re.compile(
    r"(?i:sources?|origin|provenance|manifest|metadata|commits|licen[cs]e|copying|notice|notes?|readme|changelog"
    r"|authors|credits|attribution)([._]\D*)?|(LICEN[CS]E|README)-.*"
)
_NO_PLANS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".diff", ".patch")
_EXTENSION = re.compile(r"\.[a-z]{1,4}")
_OTHER_SPELLINGS = {".markdown": ".md", ".yml": ".yaml"}


def from_file(path: Path, encoding: str | None = None) -> bytes:
    return files.read(Reader(), File("/", str(path.absolute()), encoding, _LIMIT))


def with_one_edit(text: bytes) -> list[bytes]:
    """The text, and then the text with a line in its middle reworded."""
    lines = text.splitlines(keepends=True) or [b""]
    middle = len(lines) // 2
    place = next((index for index in range(middle, len(lines)) if lines[index].strip()), middle)
    content = lines[place].rstrip(b"\r\n")
    lines[place] = content + b" (revised)" + lines[place][len(content) :]
    return [text, b"".join(lines)]


def files_in(folder: Path) -> list[Path]:
    """A folder's revisions in the order of their names, with numbers compared as numbers.

    Notes such as SOURCE.txt, pictures and diffs are left out. Of several types of file, the one with the most
    numbered names is used.
    """
    paths = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    by_type: dict[str, list[Path]] = {}
    for path in sorted(paths, key=_order):
        if not _NOTE.fullmatch(path.name) and _type(path) not in _NO_PLANS:
            by_type.setdefault(_type(path), []).append(path)
    if not by_type:
        raise ContextError("no_history", f"{folder} has no revisions", "give a folder with one file for each revision")

    def likelihood(suffix: str) -> tuple[bool, int, bool]:
        numbered = [path for path in by_type[suffix] if re.search(r"\d", path.name)]
        return len(by_type[suffix]) > 1, len(numbered), suffix == ".md"

    return by_type[max(by_type, key=likelihood)]


def from_folder(folder: Path) -> list[bytes]:
    return [from_file(path) for path in files_in(folder)]


def _order(path: Path) -> str:
    """Puts `2.md` before `10.md`, and `v1.md` before `v1.1.md`."""
    name = re.sub(r"(?<=\d)\.(?=[A-Za-z]+$)", " ", path.name)
    return re.sub(r"\d+", lambda number: number[0].zfill(30), name)


def _type(path: Path) -> str:
    """The last extension that is a few letters, in one spelling: `.md` for both `PLAN.markdown` and `PLAN.md.3`."""
    suffixes = [_OTHER_SPELLINGS.get(suffix.lower(), suffix.lower()) for suffix in reversed(path.suffixes)]
    return next(filter(_EXTENSION.fullmatch, suffixes), "")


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
