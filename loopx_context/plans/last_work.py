"""When a plan was last worked on, and whether it is dormant.

A clone or a switch of branch gives files a new time. So a file with its committed text is as old as its last commit,
and only an untracked or modified one goes by its own time. Outside git, or where git fails, nothing is dormant.

Work is a change to the plan's files, its logs or a pointer that names it, or a move of the plan. Age is counted up to
the newest commit, so no plan becomes dormant while the repository rests.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from itertools import islice

from msgspec import Struct

from loopx_context import gate
from loopx_context.system import git, ospath
from loopx_context.system.deadline import Deadline
from loopx_context.system.files import walk

DAY = 24 * 60 * 60
DORMANT_DAYS = 30
DORMANT_COMMITS = 20

_GIT_SECONDS = 2.0
_MAX_COMMITS = 500  # A file that none of these changed counts as changed by the oldest.
_MAX_FILES_OF_A_FOLDER = 200
_MAX_FILE_BYTES = 8 << 20


class LastWork(Struct, frozen=True):
    time: float = 0.0  # 0 if it has no file.
    commits_since: int = 0
    is_dormant: bool = False

    @property
    def recency(self) -> tuple[float, int]:
        """Greater for later work, also among the commits of one second, as a rebase makes them."""
        return self.time, -self.commits_since


def is_dormant(root: str, paths: Sequence[str]) -> bool:
    """Whether the plan that is made of these files and folders, relative to `root`, is dormant."""
    return last_work(root, {"": paths})[""].is_dormant


def last_work(root: str, plans: Mapping[str, Sequence[str]]) -> dict[str, LastWork]:
    """The last work on each plan, given its files and folders. It runs git twice, however many plans there are."""
    deadline = Deadline(_GIT_SECONDS)
    files = {plan: [file for path in paths for file in _files(root, path)] for plan, paths in plans.items()}
    folders = {os.path.dirname(file) or file for each in files.values() for file in each if not os.path.isabs(file)}
    blobs = git.committed(root, folders, deadline.left) if folders else {}
    commits = git.history(root, folders, _MAX_COMMITS, deadline.left) if folders else []
    last_commit = {file: number for number, commit in reversed(list(enumerate(commits))) for file in commit.changed}

    def of_file(file: str) -> LastWork:
        path = ospath.join(root, file)
        try:
            if commits and file in blobs and _matches_blob(path, blobs[file]):
                number = last_commit.get(file, len(commits) - 1)
                return judged(commits[number].time, commits[:number])
            time = os.lstat(path).st_mtime
        except OSError:
            return LastWork()
        return judged(time, [commit for commit in commits if commit.time > time])

    return {plan: max(map(of_file, files[plan]), key=lambda work: work.recency, default=LastWork()) for plan in plans}


def judged(time: float, later: Sequence[git.Commit]) -> LastWork:
    """The last work, done at `time`. Its age counts up to the newest `later` commit: an idle project ages no plan."""
    is_dormant = len(later) >= DORMANT_COMMITS and later[0].time - time >= DORMANT_DAYS * DAY
    return LastWork(time, len(later), is_dormant)


def _files(root: str, path: str) -> list[str]:
    place = ospath.normpath(ospath.join(root, path))
    if gate.entry(place) != gate.FOLDER:
        return [path]
    found = (f"{folder}/{name}" for folder, _, names in walk(place) for name in names if not name.startswith("."))
    return [ospath.relpath(file, root) for file in islice(found, _MAX_FILES_OF_A_FOLDER)]


def _matches_blob(path: str, blob: str) -> bool:
    """Whether the file has the text with that id in git. A link's text is the path that it holds."""
    text = os.fsencode(os.readlink(path)) if os.path.islink(path) else gate.read(path, _MAX_FILE_BYTES)
    return isinstance(text, bytes) and git.is_blob(text, blob)
