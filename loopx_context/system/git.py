"""Recognising git's checkouts from their files, and asking git about their commits and tracked files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from msgspec import Struct

from loopx_context import gate
from loopx_context.gate import FILE
from loopx_context.system import ospath
from loopx_context.system.reader import Reader

MAX_WORKTREES = 100
_MAX_POINTER_BYTES = 8192
_REFLOG_TAIL_BYTES = 64 << 10
_REFLOG_SLACK_SECONDS = 2  # Its times are whole seconds.
_SHA1_DIGITS = 40
_MAX_CONFIG_BYTES = 4096  # git writes `bare` among the first lines.


class Worktree(Struct, frozen=True):
    shared_folder: str  # The git folder that all the repository's checkouts share.
    is_of_bare_clone: bool

    @property
    def origin(self) -> str:
        """The main checkout. A bare clone has none, so its own folder stands in."""
        return self.shared_folder if self.is_of_bare_clone else os.path.dirname(self.shared_folder)


class Commit(Struct, frozen=True):
    time: int
    changed: tuple[str, ...] = ()  # Of the files that were asked about.


def is_checkout(folder: str) -> bool:
    return is_repository(Reader(), folder)


def is_repository(reader: Reader, folder: str) -> bool:
    """Also for a worktree or a submodule. But not for an empty `.git`, which Codex's sandbox makes while it runs."""
    if reader.entry(f"{folder}/.git") == gate.ABSENT:
        return False
    return reader.exists(f"{git_folder(reader, folder)}/HEAD")


def git_folder(reader: Reader, checkout: str) -> str:
    """Where git keeps this checkout's HEAD and index."""
    return _named_git_folder(reader, checkout) or f"{checkout}/.git"


def branch(checkout: str) -> str:
    """The name of the branch that is checked out, or "" if there is none."""
    reader = Reader()
    try:
        head = os.fsdecode(reader.read(f"{git_folder(reader, checkout)}/HEAD", _MAX_POINTER_BYTES))
    except OSError:
        return ""
    return head.partition("ref: refs/heads/")[2].strip()


def as_worktree(reader: Reader, folder: str) -> Worktree | None:
    """None unless the repository agrees that `folder` is its worktree: a `.git` file can say anything."""
    private = _named_git_folder(reader, folder)  # It is GIT_FOLDER/worktrees/NAME.
    if private is None or not reader.is_same_place(_follow(reader, private, "gitdir") or "", f"{folder}/.git"):
        return None
    shared = os.path.dirname(os.path.dirname(private))
    return Worktree(shared, os.path.basename(shared) != ".git" or _says_bare(reader, shared))


def others(reader: Reader, root: str) -> list[str]:
    """The other checkouts of the repository that has a checkout at `root`."""
    worktree = as_worktree(reader, root)
    private_folders = f"{worktree.shared_folder if worktree else f'{root}/.git'}/worktrees"
    found = [worktree.origin] if worktree and not worktree.is_of_bare_clone else []
    unrecorded = Reader()  # For the gate it is enough that no worktree was added or removed.
    for name in sorted(reader.look(gate.listing, private_folders) or ())[:MAX_WORKTREES]:
        folder = os.path.dirname(_follow(unrecorded, f"{private_folders}/{name}", "gitdir") or "")
        if folder and _named_git_folder(unrecorded, folder) == unrecorded.resolve(f"{private_folders}/{name}"):
            found.append(folder)
    return [folder for folder in found if folder != root]


def tracked(root: str, below: str, seconds: float = 2.0) -> frozenset[str] | None:
    """The files that git tracks at or under the path `below`. None where git cannot tell."""
    return _listed_by_git(root, ["--", below], seconds)


def not_ignored(root: str) -> frozenset[str] | None:
    """The tracked files, and those that git would offer to add."""
    return _listed_by_git(root, ["--cached", "--others", "--exclude-standard"], 60.0)


def file_at(root: str, commit: str, path: str) -> bytes | None:
    """The bytes of the file at `path` from `root`, in that commit. None where git has none."""
    return _run(root, ["cat-file", "blob", "--end-of-options", f"{commit}:./{path}"], 2.0)


def lacks(root: str, commit: str, path: str) -> bool:
    """Whether that commit surely has nothing at `path`. `file_at` also gives None when git fails."""
    return _run(root, ["--literal-pathspecs", "ls-tree", "--end-of-options", commit, path], 10.0) == b""


def commit_of(root: str, ref: str) -> str | None:
    """The id of the commit that a branch, tag or other ref names."""
    found = _run(root, ["rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"], 10.0)
    return found.decode().strip() if found else None


def commits_after(root: str, commit: str | None) -> list[str]:
    """The short ids of the commits that the checkout has gained since `commit`, the oldest first."""
    listed = commit and _run(root, ["rev-list", "--reverse", "--abbrev-commit", f"{commit}..HEAD"], 10.0)
    return listed.decode().split() if listed else []


def history(root: str, below: Iterable[str], limit: int, seconds: float) -> list[Commit]:
    """The latest commits, newest first, each with the files under the paths `below` that it changed."""
    every_commit = ["--sparse", "--full-history", "--no-follow", "--root", f"--max-count={limit}"]
    names_only = ["--format=/%ct", "--encoding=UTF-8", "--name-only", "-z", "--relative", "--no-renames"]
    no_programs = ["--no-show-signature", "--no-ext-diff", "--no-textconv", "--ignore-submodules"]
    log = _run(root, ["--literal-pathspecs", "log", *every_commit, *names_only, *no_programs, "--", *below], seconds)
    found = re.findall(r"/(\d+)\0\n?((?:[^/\0][^\0]*\0)*)", os.fsdecode(log or b""))  # No path starts with a slash.
    return [Commit(int(time), tuple(names.split("\0")[:-1])) for time, names in found]


def committed(root: str, below: Iterable[str], seconds: float) -> dict[str, str]:
    """The id of each file's text in the present commit, for the files under the paths `below`."""
    listed = _run(root, ["--literal-pathspecs", "ls-tree", "-rz", "HEAD", "--", *below], seconds)
    return {path: blob for blob, path in re.findall(r"\d+ \w+ (\w+)\t([^\0]+)\0", os.fsdecode(listed or b""))}


def is_blob(text: bytes, blob: str) -> bool:
    """Whether `text` has that id, line ends aside. To compare them itself, git would run the repository's filters."""
    import hashlib  # Slow to import.

    algorithm = "sha1" if len(blob) == _SHA1_DIGITS else "sha256"
    forms = (b"blob %d\0%b" % (len(each), each) for each in (text, text.replace(b"\r\n", b"\n")))
    return any(hashlib.new(algorithm, form, usedforsecurity=False).hexdigest() == blob for form in forms)


def commits_passed(folder: str, since: float) -> list[str]:
    """The commits through which git has taken the checkout since that time, the present one first.

    Only switches of branch, pulls, merges and rebases count, and only if nothing else has followed them.
    """
    while not is_checkout(folder) and not ospath.is_root(folder):
        folder = os.path.dirname(folder)
    log = f"{git_folder(Reader(), folder)}/logs/HEAD"
    try:
        tail = gate.read(log, _REFLOG_TAIL_BYTES, max(0, os.path.getsize(log) - _REFLOG_TAIL_BYTES))
    except OSError:
        return []
    commits: list[str] = []
    for line in reversed(tail.splitlines() if isinstance(tail, bytes) else []):
        found = re.match(rb"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) .* (\d+) \S+\t(?:checkout:|pull|merge|rebase)", line)
        if not found or int(found[3]) < since - _REFLOG_SLACK_SECONDS:
            break
        commits = [*(commits or [found[2].decode()]), found[1].decode()]
    return commits


def _listed_by_git(root: str, arguments: list[str], seconds: float) -> frozenset[str] | None:
    listed = _run(root, ["--literal-pathspecs", "ls-files", "-z", *arguments], seconds)
    return None if listed is None else frozenset(os.fsdecode(listed).split("\0")[:-1])


def _run(root: str, arguments: list[str], seconds: float) -> bytes | None:
    """What git prints, or None if it fails. The repository's config cannot make it run a program, or fetch."""
    import subprocess  # Slow to import, and few calls need it.

    programs = ospath.on_path("git")
    if not programs:
        return None
    argv = [programs[0], "-C", root, "-c", "core.fsmonitor=false", *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
    try:
        return subprocess.run(argv, input=b"", capture_output=True, check=True, timeout=seconds, env=environment).stdout
    except (OSError, ValueError, subprocess.SubprocessError):
        return None


def _named_git_folder(reader: Reader, folder: str) -> str | None:
    return _follow(reader, folder, ".git") if reader.kind(f"{folder}/.git") == FILE else None


def _follow(reader: Reader, folder: str, pointer: str) -> str | None:
    try:
        text = os.fsdecode(reader.read(f"{folder}/{pointer}", _MAX_POINTER_BYTES))
        return reader.resolve(ospath.join(folder, text.removeprefix("gitdir: ").rstrip("\r\n")))
    except (OSError, ValueError):
        return None


def _says_bare(reader: Reader, shared: str) -> bool:
    try:
        return re.search(rb"(?m)^\s*bare\s*=\s*true", reader.read(f"{shared}/config", _MAX_CONFIG_BYTES)) is not None
    except OSError:
        return False
