"""A Markdown text's headings, fences and front matter."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]|$)")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(={3,})|-{3,})\s*$")
_PARAGRAPH = re.compile(r"[^\s\-*+>|#`~]")
_FRONT_MATTER_FIELDS = {"---": re.compile(r"[\w-]+:(?:\s|$)"), "+++": re.compile(r"[\w-]+ *=")}
BELOW_ALL = 7


class Outline:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self.levels = _heading_levels(lines)  # By line index.
        self._places = list(self.levels)
        self._uses = Counter(lines[place] for place in self._places)
        self._parents: dict[int, int | None] = {}
        parent = None
        for place in self._places:
            self._parents[place] = self._ancestor(parent, self.levels[place])
            parent = place

    def _ancestor(self, place: int | None, level: int) -> int | None:
        while place is not None and self.levels[place] >= level:
            place = self._parents[place]
        return place

    def section(self, index: int, level: int) -> str:
        """The heading that a line of `level` at `index` falls under, with its parents where it is not unique."""
        position = bisect_left(self._places, index)
        place = self._ancestor(self._places[position - 1] if position else None, level)
        path: list[str] = []
        while place is not None:
            path.insert(0, self._lines[place].strip())
            place = self._parents[place] if self._uses[self._lines[place]] > 1 else None
        return " > ".join(path)


def is_fence_line(line: str) -> bool:
    return _FENCE.match(line) is not None


def outside_fences(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each line that is not part of a fenced code block, with its index."""
    fence = ""
    for index, line in enumerate(lines):
        marks = _FENCE.match(line) if "```" in line or "~~~" in line else None
        if fence:
            if marks and marks[1].startswith(fence) and not marks[2].strip():
                fence = ""
        elif marks:
            fence = marks[1]
        else:
            yield index, line


def front_matter_end(lines: list[str]) -> int:
    """The index of the first line after the front matter, in YAML or TOML. It is 0 if there is none.

    A plan may also open with a horizontal rule and a section. So the first field must either come at once, or be in
    lower case with only blank lines and `# comments` above it.
    """
    mark = lines[0].rstrip() if lines else ""
    if mark not in _FRONT_MATTER_FIELDS:
        return 0
    closing = next((index for index in range(1, len(lines)) if lines[index].rstrip() in (mark, "...")), 0)
    first = next((line for line in lines[1:closing] if line.strip() and line.partition(" ")[0] != "#"), "")
    is_a_field = _FRONT_MATTER_FIELDS[mark].match(first) is not None
    return closing + 1 if is_a_field and (first == lines[1] or first[0].islower()) else 0


def _heading_levels(lines: list[str]) -> dict[int, int]:
    levels = {}
    body_start = front_matter_end(lines)
    for index, line in outside_fences(lines):
        if index < body_start:
            continue
        if heading := _HEADING.match(line):
            levels[index] = len(heading[1])
        elif index and (underline := _UNDERLINE.match(line)) and _PARAGRAPH.match(lines[index - 1]):
            stands_alone = index == 1 or not lines[index - 2].strip()
            if stands_alone:
                levels[index - 1] = 1 if underline[1] else 2
    return levels
