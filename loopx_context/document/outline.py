"""The lines of a text and, if it is read as Markdown, its front matter, fences, comments, headings and tables."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from functools import cached_property

BELOW_ALL = 7  # A level below that of every heading.

# These are left to `re` to compile when they are first used, since most texts need neither.
_FENCE = r"[\s>]*+(?:[-*+]\s++|\d++[.)]\s++)?(`{3,}+(?=[^`]*$)|~{3,}+)(.*)"
_FRONT_MATTER_FIELDS = {"---": r"[\w-]+:(?:\s|$)", "+++": r"[\w-]+\s*="}


class Outline:
    """Lines are given by their indexes, from 0."""

    def __init__(self, text: str) -> None:
        lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").removeprefix("\ufeff").split("\n")
        self.lines = list(map(str.rstrip, lines)) if text else []
        self.body_start = _front_matter_end(self.lines)
        self.fences: list[range] = []
        self._unclosed_fence: int | None = None
        if "```" in text or "~~~" in text:
            self.fences, self._unclosed_fence = _fences(self.lines, self.body_start, may_nest=True)
            if self._unclosed_fence is not None:  # Then it is more likely that an end was forgotten.
                self.fences, _ = _fences(self.lines, self.body_start, may_nest=False)
        self.prose = self._outside(self.fences)  # The lines of the body that are not code.
        self._comments, self._unclosed_comment = _comments(self.lines, self.prose if "<!--" in text else [])

    def _outside(self, spans: list[range]) -> list[int]:
        hidden = set().union(*spans)
        return [index for index in range(self.body_start, len(self.lines)) if index not in hidden]

    @cached_property
    def visible(self) -> list[int]:
        """The lines that can hold a task: not code, and not in a comment. What is never closed hides nothing."""
        end = len(self.lines) if self._unclosed_fence is None else self._unclosed_fence
        if not self._comments and end == len(self.lines):
            return self.prose
        return self._outside([fence for fence in self.fences if fence.start < end] + self._comments)

    @property
    def problem(self) -> str | None:
        for name, index in (("code fence", self._unclosed_fence), ("comment", self._unclosed_comment)):
            if index is not None:
                return f"the {name} on line {index + 1} is never closed"
        return None

    @cached_property
    def levels(self) -> dict[int, int]:
        """The level of each heading."""
        lines, levels = self.lines, {}
        for index in [index for index in self.prose if "#" in lines[index][:4] or lines[index][-3:] in ("===", "---")]:
            text = lines[index].lstrip(" ")
            if len(lines[index]) - len(text) > 3:
                continue
            mark = text.split(maxsplit=1)[0]
            if len(mark) < BELOW_ALL and not mark.strip("#") and text.startswith("#"):
                levels[index] = len(mark)
            elif text[0] in "=-" and not text.strip(text[0]) and self._is_a_lone_line_of_text(index - 1):
                levels[index - 1] = 1 if text[0] == "=" else 2
        return levels

    def _is_a_lone_line_of_text(self, index: int) -> bool:
        opens_a_paragraph = index == 0 or (index > 0 and not self.lines[index - 1])
        return opens_a_paragraph and self.lines[index][:1].strip() not in "-*+>|#`~"

    @cached_property
    def tables(self) -> list[range]:
        """Each from its header to its last row."""
        lines, end = self.lines, 0
        tables = []
        for index in [index for index in self.prose if "|" in lines[index]]:
            is_a_rule = "-" in lines[index] and not "".join(lines[index].split()).strip(":|-")
            if index > end and is_a_rule and "|" in lines[index - 1]:
                end = next((below for below in range(index, len(lines)) if "|" not in lines[below]), len(lines))
                tables.append(range(index - 1, end))
        return tables

    def section(self, index: int) -> str:
        """The heading that a line falls under, with its parents where it is not unique."""
        places, parents = self._headings
        position = bisect_left(places, index)
        place = places[position - 1] if position else None
        path: list[str] = []
        while place is not None:
            path.insert(0, self.lines[place].strip())
            place = parents.get(place)
        return " > ".join(path)

    @cached_property
    def _headings(self) -> tuple[list[int], dict[int, int]]:
        """All of them in order; and the parent of each one that is not unique."""
        uses = Counter(self.lines[index] for index in self.levels)
        parents = {}
        above: list[int] = []
        for index, level in self.levels.items():
            above = [place for place in above if self.levels[place] < level]
            if above and uses[self.lines[index]] > 1:
                parents[index] = above[-1]
            above.append(index)
        return list(self.levels), parents


def fence_marks(line: str) -> re.Match[str] | None:
    """The backticks or tildes of a line that opens or closes a code fence, and what follows them."""
    return re.match(_FENCE, line) if "```" in line or "~~~" in line else None


def _fences(lines: list[str], start: int, *, may_nest: bool) -> tuple[list[range], int | None]:
    """The fenced blocks, and the first line of one that is never closed.

    Agents put a ```sh block inside a ```markdown one. CommonMark would end the outer block with the inner one.
    """
    fences = []
    depth, opening, outer = 0, 0, ""
    for index in range(start, len(lines)):
        if not (marks := fence_marks(lines[index])):
            continue
        if not depth:
            depth, opening, outer = 1, index, marks[1]
        elif marks[1].startswith(outer):
            depth += int(may_nest) if marks[2] else -1
            if not depth:
                fences.append(range(opening, index + 1))
    return ([*fences, range(opening, len(lines))], opening) if depth else (fences, None)


def _comments(lines: list[str], prose: list[int]) -> tuple[list[range], int | None]:
    """The comments that open a line and fill their last one, and the first line of one that is never closed."""
    comments = []
    opening = None
    for index in prose:
        if opening is None and lines[index].lstrip().startswith("<!--"):
            opening = index
        if opening is not None and "-->" in lines[index]:
            comments.append(range(opening, index + 1 if lines[index].endswith("-->") else index))
            opening = None
    return comments, opening


def _front_matter_end(lines: list[str]) -> int:
    """The index of the first line after the front matter, in YAML or TOML. It is 0 if there is none.

    A plan may also open with a horizontal rule and a section. So the first field must either come at once, or be in
    lower case with only blank lines and `# comments` above it; and front matter has no boxes at its margin.
    """
    mark = lines[0] if lines else ""
    if mark not in _FRONT_MATTER_FIELDS:
        return 0
    closing = next((index for index in range(1, len(lines)) if lines[index] in (mark, "...")), 0)
    first = next((line for line in lines[1:closing] if line and line.partition(" ")[0] != "#"), "")
    has_fields = re.match(_FRONT_MATTER_FIELDS[mark], first) and (first == lines[1] or first[0].islower())
    has_boxes = any(re.match(r"[-*]\s*\[.?\]", line) for line in lines[1:closing])
    return closing + 1 if has_fields and not has_boxes else 0
