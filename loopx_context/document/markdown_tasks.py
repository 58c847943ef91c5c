"""Where in a Markdown text a mark makes a task. marks.py reads the marks themselves.

1. A box, a `Status:` line and a cell in a Status column are tasks. A mark there that we do not know is open.
2. A symbol, a strike or a word that is set off makes a task of a line, unless its section is about something else, as
   "Notes" or "Out of scope" is.
3. A list item or heading with no mark is a task if its heading says so ("Remaining"), or its neighbours have marks.
4. A remark such as "skipped" takes a tick back.
5. Code, comments and legends hold no tasks.
6. An open box with a star after it, `[ ]*`, is optional, as in Kiro.
"""

from __future__ import annotations

import re
from collections import defaultdict
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.document import marks
from loopx_context.document.outline import BELOW_ALL, Outline
from loopx_context.document.tasks import State, Task
from loopx_context.document.vocabulary import entries

_BULLET = r"(?:[-+•]|\*++|\d++(?:\.\d++)++\.?|(?:\d++|[a-z])[.)])(?: ++|(?=\[))"  # Org mode has several stars.
# A line's indentation, its bullets, its box, and the rest. A comment or the marks of a heading are passed over.
_LINE = re.compile(rf"(?:<!--.*?--> *+)?([ >]*+)(?:#++ ++)?((?:{_BULLET})*+)(?:[*_`]*+{marks.BOX})? *+(.*)")
_OPTIONAL = re.compile(r"[-*+]\s++\[\s\]\\?\*\s")
_FIELD = re.compile(r"[^\w`]{0,8}+(\w[\w ]{0,24}+)[* ]*+(?:[:\uff1a=—]|- )[*_ ]*+(.+)")
_TAG = re.compile(r"\[[^\]\d]{1,20}+\] ")  # Among boxes, "[P]" or "[needs-info]" is a mark that we do not know.
# Prose is passed over, unless it is short, or opens with a sign, capitals, or a few words and a colon.
_MAY_BE_NO_PROSE = re.compile(r"\W|_|[A-Z]{3}|[^:\uff1a]{0,30}+(?:[:\uff1a]|$)")
_SERIES = re.compile(r"[\W_]{0,12}+([^\W\d]{1,12}+)[ #-]*+\d")  # As in "Phase 2" or "T-12".
_LABEL_DEPTH = BELOW_ALL  # A heading's depth is its level.
_ITEM_DEPTH = BELOW_ALL + 1  # Of a list item that is not indented.
_MAX_LABEL_WORDS = 4


def find(outline: Outline) -> list[Task]:
    return _Reader(outline).tasks()


class _Entry(Struct):
    """A heading, a label or a list item: something that may be a task, and may hold others."""

    index: int
    depth: int
    line: str
    text: str  # Without its bullet or box.
    parent: _Entry | None
    is_about_work: bool = True  # This and the next pass down from a heading.
    is_legend: bool = False
    is_numbered: bool = False
    place: tuple[int, ...] = ()  # As in a Task.
    has_box: bool = False
    has_tag: bool = False
    has_status: bool = False
    holds_tasks: bool = False
    state: State | None = None
    state_of_its_list: State | None = None

    def as_a_task(self, state: State) -> Task:
        return Task(self.line, state, self.index, is_inferred=not self.has_box, place=self.place)

    @property
    def is_an_item(self) -> bool:
        return self.depth >= _ITEM_DEPTH

    @property
    def list_id(self) -> tuple[int, int]:
        """What it shares with its neighbours."""
        return self.parent.index if self.parent else -1, self.depth

    @property
    def series(self) -> str | None:
        """What a numbered heading shares with its neighbours, such as "phase"."""
        if self.is_an_item:
            return None
        found = _SERIES.match(self.text)
        return found[1].lower() if found else "number" if self.is_numbered else None


class _Reader:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._last = _Entry(-1, 0, "", "", None)
        self._entries: list[_Entry] = []
        self._found: list[Task] = []
        self._tables: list[tuple[range, _Entry]] = []  # Each with what holds it.
        self._has_boxes = False  # A plan with boxes uses symbols for other things too.

    def tasks(self) -> list[Task]:
        self._read_lines()
        for table, holder in self._tables:
            takes_symbols = holder.is_about_work and not self._has_boxes
            for task in _in_table(self._outline.lines, table, takes_symbols=takes_symbols):
                is_inferred = task.is_inferred or not holder.is_about_work
                self._take(replace(task, is_inferred=is_inferred, place=(*holder.place, task.line or 0)), holder)
        lists_of_boxes = {entry.list_id for entry in self._entries if entry.has_box}
        for entry in self._entries:
            if entry.has_tag and entry.list_id in lists_of_boxes:
                entry.state, entry.has_box = "open", True
            if entry.state and (entry.has_box or not self._has_boxes or not _has_only_an_icon(entry)):
                self._take(entry.as_a_task(entry.state), entry.parent)
        passed_over = self._read_unmarked()
        # Check marks beside steps that have none tell what was there before, and not that the plan is finished.
        has_steps = any(entry.is_numbered or (entry.parent and entry.parent.series) for entry in passed_over)
        has_steps |= any(entry.series and not (entry.state or entry.holds_tasks) for entry in self._entries)
        is_in_doubt = has_steps or len(passed_over) >= len(self._found)
        if is_in_doubt and all(task.is_inferred and task.is_done for task in self._found):
            return []
        return sorted(self._found, key=attrgetter("line"))

    def _take(self, task: Task, holder: _Entry | None) -> None:
        self._found.append(task)
        while holder and not holder.holds_tasks:
            holder.holds_tasks, holder = True, holder.parent

    def _read_lines(self) -> None:
        lines, levels = self._outline.lines, self._outline.levels
        tables = {table.start: table for table in self._outline.tables}
        table_end = 0
        for index in self._outline.visible:
            if not lines[index]:
                if self._last.is_legend and self._last.is_an_item:  # A legend is one list.
                    while self._last.is_legend and self._last.parent:
                        self._last = self._last.parent
            elif index in tables:
                table_end = tables[index].stop
                if not (holder := self._holder(_ITEM_DEPTH)).is_legend:
                    self._tables.append((tables[index], holder))
            elif index >= table_end and (parts := _LINE.match(_with_plain_spaces(lines[index]))):
                indent, bullet, box, text = parts.groups()
                depth = levels.get(index) or _ITEM_DEPTH + len(indent) + bullet.count("*", 1)
                if box and box.isalpha() and marks.of_box(box, "") == "open":
                    self._add(index, depth, text, bullet).has_tag = True
                elif box is not None:
                    self._read_box(index, depth, box, text)
                elif bullet or index in levels or _MAY_BE_NO_PROSE.match(text):
                    self._read_line(index, depth, bullet, text)

    def _read_box(self, index: int, depth: int, box: str, text: str) -> None:
        follows_an_explanation = self._last.is_an_item and not self._last.has_box
        entry = self._add(index, depth, text)
        # A chart has a legend too, so the heading alone does not settle it.
        is_of_a_legend = entry.is_legend and (
            follows_an_explanation or marks.may_be_in(text) or marks.may_explain(text)
        )
        if is_of_a_legend or (marks.may_explain(text) and self._explains_marks(index, text)):
            entry.is_about_work = False
        else:
            is_optional = not box and _OPTIONAL.match(entry.line)
            entry.state = "optional" if is_optional else marks.of_box(box, text)
            entry.has_box = self._has_boxes = True

    def _read_line(self, index: int, depth: int, bullet: str, text: str) -> None:
        """A line that has no box."""
        may_have_marks = marks.may_be_in(text)
        if may_have_marks and self._explains_marks(index, text):
            self._add(index, max(depth, _ITEM_DEPTH), text).is_about_work = False
            return
        if may_have_marks and (self._read_status(index, depth, text) or self._read_note(depth, text)):
            return
        is_a_paragraph = not bullet and depth == _ITEM_DEPTH
        if depth < _ITEM_DEPTH or (is_a_paragraph and _is_a_label(text)):
            self._read_heading(self._add(index, min(depth, _LABEL_DEPTH), text, bullet), may_have_marks)
        elif bullet or is_a_paragraph:
            may_trail = bool(bullet) or text.startswith("**") or _SERIES.match(text) is not None
            state = marks.of_line(text, may_trail=may_trail) if may_have_marks else None
            if bullet or state or marks.opens_with_a_symbol(text):
                entry = self._add(index, depth, text, bullet)
                entry.state = state if entry.is_about_work else None
                entry.has_tag = not state and _TAG.match(text) is not None

    def _holder(self, depth: int) -> _Entry:
        """The entry that a line of `depth` lies in. All deeper ones have ended."""
        while self._last.depth >= depth and self._last.parent:
            self._last = self._last.parent
        return self._last

    def _add(self, index: int, depth: int, text: str, bullet: str = "") -> _Entry:
        parent, line = self._holder(depth), self._outline.lines[index].strip()
        self._last = _Entry(
            index, depth, line, text, parent, parent.is_about_work, parent.is_legend, bullet[:1].isdigit()
        )
        self._last.place = (*parent.place, index)
        self._entries.append(self._last)
        return self._last

    def _explains_marks(self, index: int, text: str) -> bool:
        """Whether a line is of a legend that has no heading: "[ ] = to do", or several marks with their meanings."""
        if "=" in text[:6] and not marks.plain(text.partition("=")[0]):
            return True
        lines = self._outline.lines
        if not marks.may_explain(text.lstrip("*`").partition(" ")[2] if marks.of_sign(text) else text):
            return False
        return (
            marks.explanations(lines[index]) > 0
            and sum(map(marks.explanations, lines[max(0, index - 1) : index + 2])) > 1
        )

    def _read_status(self, index: int, depth: int, text: str) -> bool:
        """Whether the line is a status. It belongs to the item or heading above it."""
        if not (field := _FIELD.match(text)):
            return False
        name, value = marks.plain(field[1]), field[2]
        owner = self._holder(depth)
        if name in entries("status") and "|" in value and all(map(marks.is_only_a_state, value.split("|"))):
            return True  # A form to be filled in, such as "done | failed".
        if name in entries("status"):
            # A plan's own status is often a word such as "Draft" or "Approved", which says nothing of its tasks.
            is_the_plans_own = owner.depth <= 1 and len(self._entries) <= 1 and not self._found
            is_of_a_program = marks.is_a_code(value) or (field[1].islower() and not self._found)  # "status: string"
            state = marks.of_status(value) or (None if is_the_plans_own or is_of_a_program else "open")
        elif name in entries("maybe a status") or (name in entries("done") and marks.is_only_a_state(value)):
            state = marks.of_status(value) if owner.is_about_work else None
        else:
            return name in entries("legend")
        if state and not owner.is_legend:
            title = owner.line or self._outline.lines[index].strip()
            self._take(Task(title, state, index, is_inferred=not marks.of_status(value), place=owner.place), owner)
            owner.has_status = True
        return True

    def _read_note(self, depth: int, text: str) -> bool:
        """Whether the line takes back the tick of the item that it lies in."""
        holder = self._holder(depth)
        if holder.is_an_item and holder.state == "done" and marks.is_a_reservation(text):
            holder.state = "blocked"
            return True
        return False

    def _read_heading(self, entry: _Entry, may_have_marks: bool) -> None:
        said = marks.plain(entry.text)
        is_the_title = entry.depth == 1 and len(self._entries) == 1
        entry.is_legend = said in entries("legend")
        entry.state_of_its_list = marks.of_heading(entry.text)
        if entry.state_of_its_list == "done" and entry.depth == _LABEL_DEPTH:  # That is a report, within a section.
            entry.state_of_its_list, entry.is_about_work = None, False
        elif entry.state_of_its_list or _SERIES.match(entry.text):
            entry.is_about_work = True
        elif entry.is_legend or (not is_the_title and not entries("heading of no work").isdisjoint(said.split())):
            entry.is_about_work = False
        if entry.is_about_work and not entry.state_of_its_list and not is_the_title:
            entry.state = marks.of_line(entry.text) if may_have_marks else None
            if entry.parent and entry.parent.depth > 1 and not entry.state and entry.parent.state_of_its_list != "done":
                entry.state_of_its_list = entry.parent.state_of_its_list

    def _read_unmarked(self) -> list[_Entry]:
        """Takes the tasks that have no mark, and returns the outermost list items that are still no tasks."""
        passed_over = []
        for group in _neighbours(self._entries):
            first, holder = group[0], group[0].parent or group[0]
            marked = sum(bool(entry.state) or entry.has_status for entry in group)
            # Among headings, and beside boxes, one stray check mark does not make tasks of all the others.
            one_is_enough = first.series or (first.is_an_item and not self._has_boxes)
            state = holder.state_of_its_list if first.is_an_item else None
            if not state and marked and (one_is_enough or 2 * marked >= len(group)):
                state = "open"
            unmarked = [entry for entry in group if not (entry.state or entry.holds_tasks or entry.state_of_its_list)]
            if state:
                self._found += [entry.as_a_task(state) for entry in unmarked if not marks.is_nothing(entry.text)]
            elif not (holder.is_an_item or holder.state or holder.has_status) and (first.is_an_item or marked):
                passed_over += unmarked
        return passed_over


def _with_plain_spaces(line: str) -> str:
    return line.expandtabs(4).replace("\u00a0", " ")


def _neighbours(found: list[_Entry]) -> list[list[_Entry]]:
    """Those without boxes: the items of each list, and the headings of one level and series in each section."""
    groups = defaultdict(list)
    for entry in found:
        if not entry.has_box and entry.is_about_work and entry.parent:
            series = entry.series
            if series or entry.depth not in (1, _LABEL_DEPTH):
                groups[entry.parent.index, entry.depth, series].append(entry)
    return list(groups.values())


def _is_a_label(text: str) -> bool:
    """Whether a line stands for a heading, being in bold or a few words before a colon."""
    if text.startswith("**") and (_SERIES.match(text) or not marks.plain(text[2:].partition("**")[2])):
        return True
    return text.endswith((":", "\uff1a")) and len(text.split()) <= _MAX_LABEL_WORDS


def _has_only_an_icon(entry: _Entry) -> bool:
    """Whether an entry is a heading such as "🔄 Rollback"."""
    return not entry.is_an_item and not entry.series and bool(marks.of_sign(entry.text))


def _in_table(lines: list[str], table: range, *, takes_symbols: bool) -> list[Task]:
    """A task for each row, if some column holds marks."""
    header, _, *rows = (_cells(lines[index]) for index in table)
    names = list(map(marks.plain, header))
    columns: dict[int, list[str]] = defaultdict(list)
    for row in rows:
        for number, cell in enumerate(row[: len(names)]):
            columns[number].append(cell)
    if _is_a_legend(names, columns[0]):
        return []
    statuses = {number for number, cells in columns.items() if _is_a_status_column(names[number], cells)}
    marked = statuses or {
        number for number, cells in columns.items() if _holds_marks(names[number], cells, takes_symbols=takes_symbols)
    }
    found = []
    for index, row in zip(table[2:], rows if marked else [], strict=False):
        is_a_subheading = row[0].startswith("**") and not any(row[1:])
        if any(row) and not is_a_subheading:
            state = marks.least_done({marks.of_status(cell) or "open" for at, cell in enumerate(row) if at in marked})
            text = " | ".join(cell for at, cell in enumerate(row) if cell and at not in statuses)
            found.append(Task(text or row[0], state or "open", index, is_inferred=not statuses))
    return found


def _cells(row: str) -> list[str]:
    inside = _with_plain_spaces(row).replace("\\|", "/").strip(" >").removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in inside.split("|")]


def _is_a_legend(names: list[str], first_column: list[str]) -> bool:
    """Whether a table says what marks mean, or describes each status once."""
    describes_statuses = names[0] in entries("status", "maybe a status") and names[1:2] == ["description"]
    is_each_once = len(set(first_column)) == len(first_column) and all(map(marks.plain, first_column))
    names_marks = not entries("legend").isdisjoint(set(names) - {"key"})  # A "Key" column has the ids of tasks.
    return names_marks or (describes_statuses and is_each_once)


def _is_a_status_column(name: str, cells: list[str]) -> bool:
    """One in which we know no value, such as 200 and 404, has the status of something else."""
    return name in entries("status") and (any(map(marks.of_status, cells)) or not any(cells))


def _holds_marks(name: str, cells: list[str], *, takes_symbols: bool) -> bool:
    if name in entries("maybe a status") or not entries("done").isdisjoint(name.split()):  # As in "Plans complete".
        filled = [cell for cell in cells if cell.strip("-—")]
        return 2 * sum(marks.of_status(cell) is not None for cell in filled) > len(filled)
    return any(marks.of_sign(cell) or marks.is_struck(cell) for cell in cells if takes_symbols or cell.startswith("["))
