"""Clearing the state that removed worktrees have left. The journal tells which checkouts there have been."""

from __future__ import annotations

import os
from contextlib import suppress

from loopx_context.changes import tracking
from loopx_context.changes.chronicle import CHRONICLES, row_of
from loopx_context.plans.registry import Registry
from loopx_context.store import journal
from loopx_context.store.state import State
from loopx_context.store.texts import LAST_GOOD
from loopx_context.system.reader import Reader


def remove(state: State) -> None:
    """A registered project keeps its state: it may only have been moved, or lie on a disk that is not mounted."""
    registry = Registry(state, Reader())
    projects = {root for root in registry.entries if not registry.entry(root).is_worktree}
    for root in {line.root for line in journal.lines(state) if line.root}.difference(projects):
        if not os.path.lexists(root):
            for chronicle in tracking.of_checkout(state, root):
                if not chronicle.unapproved:
                    state.remove(LAST_GOOD.at(root, chronicle.path))
                    tracking.forget(state, root, chronicle.path)
            with suppress(OSError):
                os.rmdir(os.path.dirname(state.path(row_of(CHRONICLES, root, "").file)))
