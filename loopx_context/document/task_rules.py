"""Where in a document a mark makes a task. marks.py reads the marks themselves.

In Markdown:

1. A box, a `Status:` line and a cell in a Status column are always tasks. A mark there that we do not know is open.
2. A symbol, a strike or a word that is set off makes a task of a list item or heading, unless its section is about
   something else, as "Notes" or "Out of scope" is.
3. What has no mark is a task if its heading says so ("Remaining"), or if its neighbours have the marks of rule 2.
4. A remark such as "skipped" takes a tick back.

In JSON and YAML, a task is an object with a status or a flag such as `passes`, or a line such as `1-2-login: done`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from loopx_context.document import marks
from loopx_context.document.outline import BELOW_ALL, Outline
from loopx_context.document.rewording import words
from loopx_context.document.tasks import State, Task
from loopx_context.document.vocabulary import entries

if TYPE_CHECKING:
    from loopx_context.document.doc import Doc

# A line's indentation; its bullet or number, or the stars of Org mode; its box; and the rest.
_LINE = re.compile(
    rf"([\s>]*+)((?:(?:[-+•]|\*++|#*+\d[\d.]*+\)?(?<!\d))(?:\s++|(?=\[)))*+)(?:#++\s++)?(?:[*_`]*+{marks.BOX})?(.*)"
)
_FIELD = re.compile(r"[\W_]{0,8}+(\w[\w ]{0,24}+)[*_`\s]*+[:\uff1a](.*)")
_MAY_HOLD_A_MARK = re.compile(r"\W|_|[A-Z]{3}|[^:\uff1a]{0,30}+[:\uff1a]|\w++ \d")  # Other prose is passed over.
_SERIES = re.compile(r"[\W_]*+(?:([^\W\d]{1,12}+)[\s#-]*+)?\d")  # As in "Phase 2", "T-12" or "3.".
_ITEM_DEPTH = BELOW_ALL + 1  # Of a list item that is not indented. A label, such as "Left to do:", has BELOW_ALL.


def tasks_of(doc: Doc) -> list[Task]:
    if doc.format != "markdown":
        return _in_values(doc.values.root)
    front_matter = doc.values.root if doc.outline.body_start else None
    lists = (
        [value for value in front_matter.values() if isinstance(value, list)] if isinstance(front_matter, dict) else []
    )
    return _in_values(lists) + _MarkdownReader(doc.outline).tasks()


class _Entry(Struct):
    """A heading, a label or a list item: something that may be a task, and may hold others."""

    index: int
    depth: int
    text: str
    parent: _Entry | None
    state: State | None = None
    has_box: bool = False
    holds_tasks: bool = False
    # These pass down from a heading.
    is_about_work: bool = True
    is_legend: bool = False
    state_of_its_list: State | None = None


class _MarkdownReader:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._top = self._last = _Entry(-1, 0, "", None)
        self._entries: list[_Entry] = []
        self._statuses: list[Task] = []  # Of status lines and table rows.
        self._tables: list[tuple[range, _Entry]] = []
        self._has_boxes = False
        self._with_status: set[int] = set()  # The entries that have a status line.

    def tasks(self) -> list[Task]:
        self._read_lines()
        for table, holder in self._tables:
            rows = self._outline.lines[table.start : table.stop]
            if found := _in_table(rows, table.start, takes_symbols=holder.is_about_work and not self._has_boxes):
                self._statuses += found
                _note_a_task_in(holder)
        found = self._statuses + self._entries_that_are_tasks()
        return sorted(found, key=lambda task: task.line or 0)

    def _read_lines(self) -> None:
        lines, levels = self._outline.lines, self._outline.levels
        tables = {table.start: table for table in self._outline.tables}
        table_end = 0
        for index in self._outline.visible:
            line = lines[index]
            if not line:
                if self._last.is_legend and self._last.depth >= _ITEM_DEPTH:  # A legend is one list.
                    self._end_legend()
            elif index in tables:
                table_end = tables[index].stop
                if not (holder := self._holder(_ITEM_DEPTH)).is_legend:
                    self._tables.append((tables[index], holder))
            elif index >= table_end and (parts := _LINE.match(line)):
                self._read_line(index, levels.get(index), *parts.groups())

    def _end_legend(self) -> None:
        while self._last.is_legend and self._last.parent:
            self._last = self._last.parent

    def _holder(self, depth: int) -> _Entry:
        holder = self._last
        while holder.depth >= depth and holder.parent:
            holder = holder.parent
        return holder

    def _read_line(self, index: int, level: int | None, indent: str, bullet: str, box: str | None, text: str) -> None:
        depth = level or _ITEM_DEPTH + len(indent.expandtabs(4)) + bullet.count("*", 1)
        text = text.strip()
        if box is not None:
            self._read_box(self._add(index, depth, text), box)
        elif not (level or bullet or indent or _MAY_HOLD_A_MARK.match(text)) or self._read_status(index, depth, text):
            return
        elif level or (not bullet and not indent and _is_a_label(text)):
            self._read_heading(self._add(index, level or BELOW_ALL, text))
        elif (
            (holder := self._holder(depth)).state == "done"
            and holder.depth >= _ITEM_DEPTH
            and marks.opens_with_reservation(text)
        ):
            holder.state = "blocked"
        elif bullet:
            self._mark(self._add(index, depth, text), marks.leading(text) or marks.trailing(text))
        elif not indent and (state := marks.leading(text) or (marks.trailing(text) if _SERIES.match(text) else None)):
            self._mark(self._add(index, depth, text), state)

    def _add(self, index: int, depth: int, text: str) -> _Entry:
        parent = self._holder(depth)
        self._last = _Entry(index, depth, text, parent, None, False, False, parent.is_about_work, parent.is_legend)
        self._entries.append(self._last)
        return self._last

    def _read_box(self, entry: _Entry, box: str) -> None:
        if entry.is_legend or entry.text.lstrip("`* ").startswith("="):
            entry.is_about_work = False
            return
        state = marks.box(box)
        if state == "done":
            state = "blocked" if marks.has_reservation(entry.text) else state
        elif marks.is_struck(entry.text):
            state = "cancelled"
        entry.state, entry.has_box, self._has_boxes = state, True, True
        _note_a_task_in(entry.parent)

    def _read_status(self, index: int, depth: int, text: str) -> bool:
        """Whether the line is a status. It belongs to the item or heading above it."""
        field = _FIELD.match(text) if ":" in text or "\uff1a" in text else None
        name = " ".join(words(field[1])) if field else ""
        if not field or name not in entries("status", "maybe a status") or not field[2].strip("*_ "):
            return name in entries("legend") and bool(field and field[2].strip("*_ "))
        owner = self._holder(depth)
        # A plan's own status is often a word such as "Draft" or "Approved", which says nothing of its tasks.
        is_the_plans_own = not self._statuses and len(self._entries) <= 1 and owner.depth <= 1
        must_be_known = is_the_plans_own or name not in entries("status") or _is_a_code(field[2])
        state = marks.status(field[2]) or (None if must_be_known else "open")
        if state and not owner.is_legend and (owner.is_about_work or name in entries("status")):
            self._statuses.append(
                Task(self._outline.lines[max(owner.index, 0) if owner.parent else index].strip(), state, index)
            )
            _note_a_task_in(owner)
            if not is_the_plans_own:
                owner.state_of_its_list = None
                self._with_status.add(owner.index)
        return True

    def _read_heading(self, entry: _Entry) -> None:
        said = marks.phrase(entry.text)
        is_a_step = _SERIES.match(entry.text) is not None and not entry.text[0].isdigit()
        entry.is_legend = said in entries("legend")
        if state := marks.of_heading(entry.text):
            entry.state_of_its_list, entry.is_about_work = state, True
            return
        if entry.depth > 1 and not is_a_step and not entries("heading of no work").isdisjoint(said.split()):
            entry.is_about_work = False
        elif is_a_step:
            entry.is_about_work = True
        if entry.parent and entry.parent.depth > 1 and entry.is_about_work:
            entry.state_of_its_list = entry.parent.state_of_its_list
        self._mark(entry, marks.leading(entry.text) or marks.trailing(entry.text))

    def _mark(self, entry: _Entry, state: State | None) -> None:
        if state and entry.is_about_work and not entry.is_legend and not _explains_marks(entry.text):
            entry.state = "blocked" if state == "done" and marks.has_reservation(entry.text) else state

    def _entries_that_are_tasks(self) -> list[Task]:
        lines = self._outline.lines
        loose = [entry for entry in self._entries if not entry.has_box]
        for entry in loose:
            if self._has_boxes and _is_decorated(entry):
                entry.state = None
            if entry.state:
                _note_a_task_in(entry.parent)
        found = [
            Task(lines[entry.index].strip(), entry.state, entry.index, not entry.has_box)
            for entry in self._entries
            if entry.state
        ]
        implied, unexplained = [], 0
        for group in _neighbours(loose):
            marked = sum(bool(entry.state) or entry.index in self._with_status for entry in group)
            lacks_marks = marked > 0 and (2 * marked >= len(group) or not self._has_boxes)
            for entry in group:
                if entry.state or entry.holds_tasks or not entry.parent or marks.is_nothing(entry.text):
                    continue
                is_an_item = entry.depth >= _ITEM_DEPTH
                state = entry.parent.state_of_its_list if is_an_item else None
                if state := state or ("open" if lacks_marks and not entry.state_of_its_list else None):
                    implied.append(Task(lines[entry.index].strip(), state, entry.index, is_inferred=True))
                elif is_an_item and entry.parent.depth < _ITEM_DEPTH and not entry.parent.state:
                    unexplained += 1
        found += implied
        # A few check marks among many plain steps tell what was there before, and not that the plan is finished.
        if not self._has_boxes and not self._statuses and unexplained >= len(found):
            return [task for task in found if not task.is_done]
        return found


def _note_a_task_in(entry: _Entry | None) -> None:
    while entry and not entry.holds_tasks:
        entry.holds_tasks, entry = True, entry.parent


def _neighbours(found: list[_Entry]) -> list[list[_Entry]]:
    """The items of each list, and the headings of each series such as "Phase 1" and "Phase 2"."""
    groups = defaultdict(list)
    for entry in found:
        if entry.is_about_work and not entry.is_legend and entry.parent:
            series = _SERIES.match(entry.text) if entry.depth < _ITEM_DEPTH else None
            if series or entry.depth not in (1, BELOW_ALL):
                groups[entry.parent.index, entry.depth, series and (series[1] or "").lower()].append(entry)
    return list(groups.values())


def _is_a_label(text: str) -> bool:
    """Whether a line stands for a heading, being in bold or a few words before a colon."""
    is_bold = text.startswith("**") and not text[2:].partition("**")[2].strip(": ")
    return is_bold or (text.rstrip("*").endswith((":", "\uff1a")) and text.count(" ") < 4)


def _is_decorated(entry: _Entry) -> bool:
    """Whether an entry is a heading such as "🔄 Rollback", whose symbol is only its icon."""
    return entry.depth < _ITEM_DEPTH and bool(marks.sign(entry.text)) and not _SERIES.match(entry.text)


def _explains_marks(text: str) -> bool:
    """Whether a line is a legend, such as "⏳ = waiting" or "✅ done, ⏳ waiting"."""
    signs = [place for place, word in enumerate(text.split()) if marks.sign(word)]
    return signs[:1] == [0] and (
        text.split()[1:2] == ["="]
        or (len(signs) > 1 and signs[1] in (2, 3, 4) and marks.is_only_a_state(" ".join(text.split()[1 : signs[1]])))
    )


def _is_a_code(value: str) -> bool:
    """Whether a status is a number, as that of an HTTP response is."""
    return value.lstrip('*_`" ')[:3].isdigit()


def _in_table(lines: list[str], start: int, *, takes_symbols: bool) -> list[Task]:
    """A task for each row, if some column holds statuses or boxes; or symbols, where those are taken."""
    header, _, *rows = (
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))]
        for line in lines
    )
    names = [" ".join(words(cell)) for cell in header]
    if not entries("legend").isdisjoint(names[1:]):
        return []
    columns = defaultdict(list)
    for row in rows:
        for number, cell in enumerate(row[: len(header)]):
            columns[number].append(cell)
    named, others = [], []
    for number, cells in columns.items():
        if names[number] in entries("status"):
            if any(map(marks.status, cells)) or not any(cells):
                named.append(number)
        elif names[number] in entries("maybe a status") or not entries("done").isdisjoint(names[number].split()):
            if 2 * sum(bool(marks.status(cell)) or not cell.strip("-—") for cell in cells) > len(cells) and any(
                map(marks.status, cells)
            ):
                others.append(number)
        elif any(marks.sign(cell) or marks.is_struck(cell) for cell in cells if takes_symbols or cell.startswith("[")):
            others.append(number)
    marked = set(named or others)
    found = []
    for index, row in enumerate(rows if marked else [], start + 2):
        is_a_subheading = row[0].startswith("**") and not any(row[1:])
        if any(row) and not is_a_subheading:
            states = [marks.status(cell) or "open" for number, cell in enumerate(row) if number in marked]
            text = " | ".join(
                cell
                for number, cell in enumerate(row)
                if cell and (number not in marked or not (named or len(cell) < 8))
            )
            found.append(
                Task(
                    text or lines[index - start].strip(),
                    marks.least_done([*states]) or "open",
                    index,
                    not named and takes_symbols,
                )
            )
    return found


def _in_values(root: object) -> list[Task]:
    found: list[Task] = []
    # Each with its key, the state that it has unless it says otherwise, and whether it is part of a cancelled task.
    waiting: list[tuple[object, str, State | None, bool]] = [(root, "", None, False)]
    while waiting:
        value, key, implied, is_cancelled = waiting.pop()
        own = list(_of_value(value, key, implied))
        found += [Task(task.text, "cancelled", task.line) if is_cancelled else task for task in own]
        if isinstance(value, dict):
            is_cancelled = is_cancelled or _state_of(value)[0] == "cancelled"
            inner = [(each, name) for name, each in value.items() if isinstance(each, dict | list)]
            waiting += [(each, name, None, is_cancelled) for each, name in reversed(inner)]
        elif isinstance(value, list):
            has_statuses = any(isinstance(each, dict) and _state_of(each)[0] for each in value)
            implied = marks.of_heading(key) or ("open" if has_statuses else None)
            waiting += [(each, "", implied, is_cancelled) for each in reversed(value)]
    return found


def _of_value(value: object, key: str, implied: State | None) -> Iterator[Task]:
    """The task that a value is, or those that a mapping from names to states lists."""
    from loopx_context.document.values import label

    if isinstance(value, str):
        if state := marks.sign(value) or (None if marks.is_nothing(value) else implied):
            yield Task(str(value), state, _line_of(value), is_inferred=not marks.sign(value))
    elif isinstance(value, dict):
        state, line = _state_of(value)
        if state or implied:
            yield Task(label(value) or key, state or implied or "open", line, is_inferred=not state)
            return
        plain = {name: each for name, each in value.items() if isinstance(each, str) and each != "optional"}
        known = {name for name, each in plain.items() if marks.is_only_a_state(each) and each.lower() not in _FLAGS}
        is_a_list_of_states = len(known) > 1 and 2 * len(known) >= len(plain)
        for name, each in plain.items():
            if is_a_list_of_states or (name in known and any(map(str.isdigit, name))):
                yield Task(name, marks.status(each) or "open", _line_of(each))


_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


def _state_of(item: dict[str, object]) -> tuple[State | None, int | None]:
    """What an object's status and flags say, and the line that says it."""
    from loopx_context.document.values import label

    states: dict[State | None, int | None] = {}
    for key, value in item.items():
        name, state = key.lower().removeprefix("is").strip("_"), None
        if isinstance(value, dict | list):
            continue
        if name in entries("status") and not _is_a_code(str(value)):
            state = marks.status(str(value)) or ("open" if label(item) else None)
        elif name == "state":
            state = marks.status(str(value))
        elif name == "passes" or (name in entries("done") and str(value).lower() in _FLAGS):
            state = "done" if _FLAGS.get(str(value).lower()) else "open"
        elif name in entries("blocked") and _FLAGS.get(str(value).lower()) and label(item):
            state = "blocked"
        states[state] = _line_of(value)
    state = marks.least_done(list(states))
    return state, states[state] if state else None


def _line_of(value: object) -> int | None:
    line: int | None = getattr(value, "line", None)
    return line
