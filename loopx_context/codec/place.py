"""Saying where a hunk lies, to a reader who cannot count lines.

The label names the block that holds the hunk: a section, a table, or a task in YAML or JSON. Within that block, one
line must be **telling**: it occurs there once, and is no field that every task has. If none of the hunk's old lines is,
`after:` lines lead down to the hunk from one that is.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from loopx_context.codec.abridge import Abridger
from loopx_context.codec.diff import Budget
from loopx_context.document import nesting
from loopx_context.document.nesting import Line

_NAME_BYTES = 56
_MAX_LINES_ABOVE = 3
_MAX_PATH = 10
_LINES_PER_STEP = 10  # Of the budget, for the quick passes over the text that each place takes.


class _Scope:
    """The lines among which a reader looks, having followed the label."""

    def __init__(self, lines: list[Line], span: range) -> None:
        self.span = span
        self._lines = lines
        self._texts = [line.text for line in lines[span.start : span.stop]]

    def has_once(self, index: int) -> bool:
        return index in self.span and self._uses[self._lines[index].text] == 1

    def is_telling(self, index: int) -> bool:
        text = self._lines[index].text
        if not self.has_once(index) or not any(map(str.isalnum, text)):
            return False
        field = nesting.field_of(text)
        return not (field and field.is_like_a_status and self._field_starts[field.start] > 1)

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(self._texts)

    @cached_property
    def _field_starts(self) -> Counter[str]:
        return Counter(field.start for field in map(nesting.field_of, self._texts) if field)


class Place:
    def __init__(self, lines: list[Line], index: int, path: list[int], abridger: Abridger, budget: Budget) -> None:
        """The place is just before `lines[index]`, and `path` has the lines that hold it, the outermost first."""
        budget.spend(cost_of_a_place(len(lines)))
        self._lines, self._index, self._abridger = lines, index, abridger
        self._whole = _Scope(lines, range(len(lines)))
        # A heading that occurs once needs none of its parents.
        unique = (at for at in reversed(path) if lines[at].kind == "heading" and self._whole.has_once(at))
        start = next(unique, 0)
        self._path = [at for at in path if at >= start][-_MAX_PATH:]

    def label(self) -> str:
        return self._label(self._without_list_items())

    def describe(self, shown: list[int], depth: int) -> tuple[str, list[str]]:
        """The label and the `after:` lines of a hunk of `depth` that shows the old lines at `shown`."""
        path = self._without_list_items()
        scope = self._scope(path)
        if not self._has_a_telling_line(scope, shown) and path != self._path:
            path = self._path
            scope = self._scope(path)
        needs_no_more = any(map(scope.is_telling, shown)) or (scope is not self._whole and scope.span.start in shown)
        return self._label(path), [] if needs_no_more else self._lines_above(scope, depth)

    def _without_list_items(self) -> list[int]:
        return [at for at in self._path if self._lines[at].kind != "item"]

    def _has_a_telling_line(self, scope: _Scope, shown: list[int]) -> bool:
        return any(map(scope.is_telling, shown or self._filled_above(scope)[:1]))

    def _scope(self, path: list[int]) -> _Scope:
        """The innermost block on the path that its name tells from all others."""
        scope = self._whole
        for at in path:
            if self._is_named_in(scope, at):
                scope = _Scope(self._lines, nesting.block(self._lines, at))
        return scope

    def _is_named_in(self, scope: _Scope, at: int) -> bool:
        if self._lines[at].kind == "record":
            return any(map(scope.has_once, self._naming_lines(at)))
        if self._lines[at].kind == "item":  # A label does not show how far it is indented.
            text = self._lines[at].text.lstrip()
            return sum(self._lines[other].text.lstrip() == text for other in scope.span) == 1
        return self._lines[at].kind == "front matter" or scope.has_once(at)

    def _label(self, path: list[int]) -> str:
        """Only the innermost record needs its title, if those around it have ids that tell them apart."""
        records = [at for at in path if self._lines[at].kind == "record"]
        names = []
        for step, at in enumerate(path):
            is_brief = at in records[:-1] and any(map(self._scope(path[:step]).has_once, self._naming_lines(at)[:1]))
            names.append(self._name(at, is_brief=is_brief))
        return " > ".join(names)

    def _name(self, at: int, *, is_brief: bool = False) -> str:
        line = self._lines[at]
        match line.kind:
            case "front matter":
                return "the front matter"
            case "key":
                return _key(line.text)
            case "record":
                names = [self._opening(index) for index in self._naming_lines(at)[: 1 if is_brief else None]]
                return "{" + ", ".join(name.lstrip("{- ").removesuffix(",") for name in names) + "}"
            case _:
                return self._opening(at)

    def _naming_lines(self, record: int) -> list[int]:
        return nesting.naming_lines(self._lines, record)

    def _opening(self, at: int) -> str:
        return self._abridger.opening(self._lines[at].text, _NAME_BYTES).strip()

    def _filled_above(self, scope: _Scope) -> list[int]:
        """The nearest first."""
        return [at for at in range(self._index - 1, scope.span.start - 1, -1) if self._lines[at].text]

    def _lines_above(self, scope: _Scope, depth: int) -> list[str]:
        above = self._filled_above(scope)
        if not above:
            return ["(the start)"]
        if not scope.is_telling(above[0]) and (whole := self._block_above(scope, above[0], depth)) is not None:
            return [f"(the end of {self._name(whole)})"]
        opens_the_scope = scope.span.start if scope is not self._whole else None
        anchor = next((at for at in above if at == opens_the_scope or scope.is_telling(at)), None)
        between = [at for at in reversed(above) if anchor is None or at > anchor]
        first = "(the start)" if anchor is None else self._quote(anchor)
        if len(between) < _MAX_LINES_ABOVE:
            return [first, *map(self._quote, between)]
        count = between[-1] - (0 if anchor is None else anchor + 1)
        return [first, left_out(count), self._quote(between[-1])]

    def _block_above(self, scope: _Scope, last: int, depth: int) -> int | None:
        """A section, task or table that has a name of its own, and ends just here."""
        for at in nesting.parents(self._lines, last, self._lines[last].depth):
            if self._lines[at].depth >= depth and at in scope.span and self._is_named_in(scope, at):
                rest = self._lines[self._index : nesting.block(self._lines, at).stop]
                if not any(line.text for line in rest):
                    return at
        return None

    def _quote(self, at: int) -> str:
        return self._abridger.opening(self._lines[at].text)


def cost_of_a_place(lines: int) -> int:
    return lines // _LINES_PER_STEP


def _key(text: str) -> str:
    content = text.strip()
    is_quoted = content[0] in "\"'"
    return content[1:].partition(content[0])[0] if is_quoted else content.partition(":")[0]


def left_out(count: int) -> str:
    """Stands for the lines between two that are shown. Blank ones count too."""
    return f"… {count} more lines …"
