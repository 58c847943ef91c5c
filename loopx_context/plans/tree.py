"""Finding files in a checkout. A worktree also sees those of the main checkout that git does not track."""

from __future__ import annotations

import os
from collections.abc import Iterator

from loopx_context import gate
from loopx_context.errors import ContextError
from loopx_context.gate import ABSENT, FOLDER, LINK
from loopx_context.plans import patterns
from loopx_context.system import git
from loopx_context.system.reader import Reader

MAX_ENTRIES = 20_000  # That one pattern may have to look at.


class Tree:
    def __init__(self, reader: Reader, root: str, main: str | None = None) -> None:
        self.reader, self.root, self.main = reader, root, main
        self._tracked: dict[str, frozenset[str] | None] = {}  # By the first part of their paths.

    def unrecorded(self) -> Tree:
        """The same tree, for looks that the gate need not take again."""
        twin = Tree(Reader(), self.root, self.main)
        twin._tracked = self._tracked.copy()
        return twin

    def checkout_with(self, path: str) -> str:
        """The checkout to read `path` from."""
        if self.main is None or self.reader.entry(f"{self.root}/{path}") != ABSENT:
            return self.root
        in_main = self.reader.entry(f"{self.main}/{path}") != ABSENT and self._is_untracked(self.main, path)
        return self.main if in_main else self.root

    def find(self, pattern: str) -> dict[str, str]:
        """The kind of each match, by its path. Links to folders are not followed."""
        found = _Search(self.reader, self.root, pattern).matches()
        if self.main:
            for path, kind in _Search(self.reader, self.main, pattern).matches().items():
                if path not in found and self._is_untracked(self.main, path):
                    found[path] = kind
        return dict(sorted(found.items()))

    def _is_untracked(self, main: str, path: str) -> bool:
        """A tracked plan that this worktree lacks belongs to another branch."""
        top = path.partition("/")[0]
        if top not in self._tracked:
            self._tracked[top] = _with_folders(git.tracked(main, top))
            self.reader.look(gate.stamp, f"{git.git_folder(self.reader, main)}/index")
        known = self._tracked[top]
        return known is not None and path not in known


def _with_folders(files: frozenset[str] | None) -> frozenset[str] | None:
    if files is None:
        return None
    return files.union(file[:end] for file in files for end, letter in enumerate(file) if letter == "/")


class _Search:
    def __init__(self, reader: Reader, root: str, pattern: str) -> None:
        self._reader, self._root, self._pattern = reader, root, pattern
        self._entries = 0

    def matches(self) -> dict[str, str]:
        found = {"": FOLDER}
        for part in self._pattern.rstrip("/").split("/"):
            folders = [path for path, kind in found.items() if kind == FOLDER]
            found = {path: kind for folder in folders for path, kind in self._step(folder, part)}
        return {path: kind for path, kind in found.items() if kind == FOLDER or not self._pattern.endswith("/")}

    def _step(self, folder: str, part: str) -> Iterator[tuple[str, str]]:
        if part == patterns.ANY_FOLDERS:
            pending = [folder]
            while pending:
                yield (current := pending.pop()), FOLDER
                pending += [path for path, kind in self._step(current, "*") if kind == FOLDER]
        elif patterns.has_wildcard(part):
            for name, kind in self._listing(folder).items():
                if patterns.part_matches(part, name):
                    yield os.path.join(folder, name), kind
        elif part != ".." and (entry := self._reader.entry(os.path.join(self._root, folder, part))) != ABSENT:
            yield os.path.join(folder, part), LINK if entry.startswith(LINK) else entry

    def _listing(self, folder: str) -> dict[str, str]:
        listing = self._reader.look(gate.listing, os.path.join(self._root, folder)) or {}
        self._entries += len(listing)
        if self._entries > MAX_ENTRIES:
            problem = f"{self._pattern} needs a search of over {MAX_ENTRIES:,} files and folders"
            raise ContextError("too_many_plans", problem, "follow a narrower pattern")
        return listing
