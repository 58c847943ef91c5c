"""A project's Goals as they read now, each with whatever is wrong with it."""

from __future__ import annotations

import os

from loopx_context.codec.decide import Document
from loopx_context.codec.replay import Holdings
from loopx_context.errors import ContextError, printable
from loopx_context.sources import files
from loopx_context.state import State, key
from loopx_context.store import snapshots
from loopx_context.store.registry import Goal, LoopxLink, Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from loopx_context.sources.loopx_regions import Region

_REGION_MARKER = b"<!-- loopx:todo-region-v0 "
_STUB_HEADING = b"\n# Recovered Todo projection"
_LOST_PROSE = b"\n(Not in the file now: its text from before LoopX replaced it, without the Todos.)\n\n"


class Source:
    """One document. A command fails with its `error`; a hook reports its `problems` and goes on."""

    def __init__(self, name: str, document: Document | None = None) -> None:
        self.name = name
        self.document = document
        self.error: ContextError | None = None
        self.problems: list[tuple[str, str]] = []  # A topic, and a sentence for both user and model.
        self.stale = False  # The file is unreadable, and its last good text may be older than what the thread holds.
        self.live = True  # It is known not to be stopped.
        self.withheld = False  # It can be read, but is not to be sent.
        self.saved = b""  # The file's bytes.
        self.regions: list[Region] = []

    def copy(self) -> Source:
        twin = Source(self.name)
        vars(twin).update(vars(self), problems=list(self.problems))
        return twin

    def describe(self) -> dict[str, Any]:
        revision, size = (self.document.revision, len(self.document.text)) if self.document else (None, None)
        return {"goal": self.name, "revision": revision, "bytes": size, "problems": [text for _, text in self.problems]}

    def report(self, topic: str, problem: str) -> None:
        self.problems.append((topic, printable(problem)))

    def withhold(self, state: State, topic: str, problem: str, *, exact: bool = True) -> None:
        """Send `problem` and the way to read the text, in place of the text."""
        which = ["--capture", self.document.revision] if exact and self.document else [f"--goal={self.name}"]
        self.withheld = True
        self.report(topic, f"{problem} Read it with: {state.command('read', *which)}")


class Reader:
    """Reads Goals for a thread, which is known by any of the ids in `threads` and holds `holdings`."""

    def __init__(
        self, state: State, project: Project, threads: list[str] | None = None, holdings: Holdings | None = None
    ) -> None:
        self._state, self._project = state, project
        self._threads, self._holdings = threads or [], holdings or Holdings()

    def read(self, goals: list[Goal] | None = None) -> list[Source]:
        found: dict[str, Source] = {}
        # LoopX first: its stop also covers a goal document that is registered as a plain file too.
        for goal in sorted(self._project.goals if goals is None else goals, key=lambda goal: not goal.loopx):
            sources = self._loopx(goal, goal.loopx) if goal.loopx else [self._file(goal, self._project.root, goal.path)]
            for source in sources:
                first = found.get(source.name)
                if not first or (first.error and not source.error):
                    found[source.name] = source
        return list(found.values())

    def _loopx(self, goal: Goal, link: LoopxLink) -> list[Source]:
        from loopx_context.sources import loopx_registry

        # What the registry last said of each Goal, so that a stop still holds while it is unreadable.
        memo = f"loopx-{key(link.root, link.goal)}"
        known = self._state.recall(memo) or {}
        failure = None
        try:
            row = loopx_registry.select(link, self._threads, self._state)
            names, stop_reason = [os.path.relpath(path, link.root) for path in row.paths], row.stop_reason
            if known.get(row.id) != (names, stop_reason, row.threads):
                self._state.remember(memo, {**known, row.id: (names, stop_reason, row.threads)})
        except ContextError as error:
            failure = error
            bound = [entry for entry in known.values() if any(thread in entry[2] for thread in self._threads)]
            names, stop_reason, _ = bound[0] if bound else known.get(link.goal, ([goal.path], None, []))
        sources = []
        for name in names:
            # A worktree has its own tracked files, but LoopX's state is only in the checkout that it knows.
            own = name != names[0] and os.path.lexists(os.path.join(self._project.root, name))
            source = self._file(goal, self._project.root if own else link.root, name, strict=name == names[0])
            if stop_reason:
                problem = f"The owner stopped the LoopX Goal in {name} ({stop_reason}). It is not live work."
                source.withhold(self._state, "stopped", problem, exact=False)
                source.problems.insert(0, source.problems.pop())  # The first names the notice's topic.
            source.live = not stop_reason and not failure
            sources.append(source)
        if failure:
            sources[0].error = sources[0].error or failure
            sources[0].report("unreadable", f"Whether this Goal is still live is unknown, because {failure}.")
        return sources

    def _file(self, goal: Goal, root: str, path: str, *, strict: bool = False) -> Source:
        source = Source("./agenda" if path == "agenda" else path.encode(errors="backslashreplace").decode())
        last_good = snapshots.last_good(self._state, root, path)
        held = self._holdings.documents.get(source.name)
        earlier = [text for text in (last_good, held and held.text) if text]
        if self._holdings.notices.get(source.name, ("",))[0] == "unreadable" and not os.path.exists(f"{root}/{path}"):
            earlier = []  # Known to be gone: waiting again would slow every turn.
        try:
            text, source.saved = files.read_settled(root, path, goal.encoding, goal.max_bytes, earlier)
        except ContextError as error:
            if error.code == "too_large":
                problem = f"{error}, so it is not delivered and any copy in this thread is out of date."
                source.withhold(self._state, "too-large", problem, exact=False)
                return source
            source.error, source.stale = error, bool(held and not snapshots.exists(self._state, held.revision))
            source.report("unreadable", f"{error}. Any copy in this thread is the last good one.")
            if last_good is None:
                return source
            text = last_good
        view = _view(source, text, strict)
        if _STUB_HEADING in text[:1000] and _REGION_MARKER in text:
            view += self._lost_prose(source, last_good)
        elif text and text != last_good:
            snapshots.keep_as_last_good(self._state, root, path, text)
            snapshots.save(self._state, view)
        source.document = Document(source.name, view)
        return source

    def _lost_prose(self, source: Source, last_good: bytes | None) -> bytes:
        problem = f"{source.name} was lost, and LoopX's stub in its place has only the Todos."
        if last_good is None:
            source.report("stub", f"{problem} No earlier text was kept: restore it from a backup.")
            return b""
        snapshots.save(self._state, last_good)
        command = self._state.command("read", "--all", "--capture", Document(source.name, last_good).revision)
        source.report("stub", f"{problem} The last good text still stands. Get it back with: {command}")
        return _LOST_PROSE + _view(Source(source.name), last_good, strict=False, todos=False)


def _view(source: Source, text: bytes, strict: bool, *, todos: bool = True) -> bytes:
    """`text` with its Todo regions decoded. Unless `strict`, a marker within a line is just a quotation."""
    if _REGION_MARKER not in text or not (strict or b"\n" + _REGION_MARKER in text or b"\r" + _REGION_MARKER in text):
        return text
    from loopx_context.sources import loopx_regions

    try:
        view, source.regions = loopx_regions.view(text.decode(), todos=todos)
    except loopx_regions.Damaged as damage:
        source.report("damaged", f"{source.name} is delivered whole, because {damage}.")
        return text
    return view.encode()


def view_of(text: bytes) -> bytes:
    """What would be delivered for a file that holds `text`."""
    return _view(Source(""), text, strict=False)
