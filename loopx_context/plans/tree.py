"""Finding files in a checkout. A worktree also sees those of the main checkout that git does not track."""

from __future__ import annotations

from loopx_context import gate
from loopx_context.errors import ContextError
from loopx_context.gate import ABSENT
from loopx_context.plans import patterns
from loopx_context.system import git
from loopx_context.system.reader import Reader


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
        found = self._search(self.root, pattern)
        if self.main:
            for path, kind in self._search(self.main, pattern).items():
                if path not in found and self._is_untracked(self.main, path):
                    found[path] = kind
        return dict(sorted(found.items()))

    def _search(self, root: str, pattern: str) -> dict[str, str]:
        if ".." in pattern.split("/"):
            return {}
        found = self.reader.look(gate.search, root, patterns.outline(pattern))
        if found is None:
            problem = f"{pattern} needs a search of over {gate.MAX_SEARCH_ENTRIES:,} files and folders"
            raise ContextError("too_many_plans", problem, "follow a narrower pattern")
        return {path: kind for path, kind in found.items() if patterns.matches(pattern, path)}

    def _is_untracked(self, main: str, path: str) -> bool:
        """Whether git does not track `path`. A tracked plan that this worktree lacks belongs to another branch."""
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
