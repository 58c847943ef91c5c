"""One revision of a document, and what each of its lines is a part of."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from loopx_context.document import nesting
from loopx_context.document.doc import Doc
from loopx_context.document.nesting import Field, Line

_EMPTY_LISTS = ("[]", "{}")


class Text:
    """Its lines in three forms: their exact bytes, their words, and with their depths."""

    def __init__(self, data: bytes) -> None:
        self.raw = data.splitlines(keepends=True)
        doc = Doc(data.decode())
        self.texts, self.lines = doc.lines, doc.nesting

    def filled(self, start: int, end: int) -> list[int]:
        return [index for index in range(start, end) if self.texts[index]]

    def first_filled(self, start: int, end: int) -> Line | None:
        return next((self.lines[index] for index in range(start, end) if self.texts[index]), None)

    def content_of(self, start: int) -> range:
        """The block at `start`, without the blank lines and comments at its end. Those go with the next block."""
        last = next(at for at in reversed(nesting.block(self.lines, start)) if self.lines[at].kind != "aside")
        return range(start, last + 1)

    @cached_property
    def unticked(self) -> list[str]:
        """The texts without their checkboxes. `- [ ] Test` and `- [x] Test` are namesakes."""
        box = re.compile(r"\[[^\]]\] ")
        return [box.sub("", text, count=1) for text in self.texts]

    @cached_property
    def holders(self) -> list[int | None]:
        """For each line, the nearest one above it that is less deep."""
        found: list[int | None] = []
        open_lines: list[int] = []
        for index, line in enumerate(self.lines):
            while open_lines and line.kind != "aside" and line.depth <= self.lines[open_lines[-1]].depth:
                open_lines.pop()
            found.append(open_lines[-1] if open_lines else None)
            if line.kind != "aside":
                open_lines.append(index)
        return found

    @cached_property
    def records(self) -> list[int | None]:
        """For each line, the innermost record that it is a part of."""
        found: list[int | None] = []
        for index, holder in enumerate(self.holders):
            around = None if holder is None else found[holder]
            found.append(index if self.lines[index].kind == "record" else around)
        return found

    @cached_property
    def tasks(self) -> list[int | None]:
        """For each line, the first line of its task or section."""
        found: list[int | None] = []
        caption = None  # The last title, such as a line in bold, whose own lines are not indented below it.
        for index, holder in enumerate(self.holders):
            if self.records[index] is not None:
                found.append(self.records[index])
            elif index in self.titles:
                found.append(index)
                caption = index if self.lines[index].kind == "text" else caption
            else:
                above = (caption, None if holder is None else found[holder])
                found.append(max((at for at in above if at is not None), default=None))
        return found

    @cached_property
    def name_lines(self) -> dict[int, int]:
        """For each record with an id or a title, the line that names it best."""
        records = (index for index, line in enumerate(self.lines) if line.kind == "record")
        return {record: found[-1] for record in records if (found := nesting.id_and_title(self.lines, record))}

    def name_of_record(self, index: int) -> str | None:
        """The title, or else the id, of the record that a line is a part of."""
        record = self.records[index]
        field = self.fields[self.name_lines[record]] if record in self.name_lines else None
        return field.value.removesuffix(",") if field else None

    def names_in(self, span: Iterable[int]) -> list[int]:
        """The lines in `span` that name a record."""
        return [at for at in span if (record := self.records[at]) is not None and self.name_lines.get(record) == at]

    @cached_property
    def fields(self) -> list[Field | None]:
        return list(map(nesting.field_of, self.texts))

    @cached_property
    def titles(self) -> set[int]:
        """The lines that name those below them. An id does not count, since tasks get numbered anew."""
        return set(filter(self._is_a_title, range(len(self.lines))))

    def _is_a_title(self, index: int) -> bool:
        line, field = self.lines[index], self.fields[index]
        if line.kind == "item":
            return index + 1 < len(self.lines) and self.lines[index + 1].depth > line.depth
        is_bold = line.text.startswith("**") and line.text.endswith("**")
        if line.kind in ("heading", "key") or is_bold:
            return True
        return field is not None and (field.is_title or field.value.removesuffix(",") in _EMPTY_LISTS)

    def is_a_standard_field(self, index: int) -> bool:
        """Whether a line is a field that its task has once and other tasks have too, and no id or title."""
        field = self.fields[index]
        if field is None or field.is_id or field.is_title:
            return False
        uses = self._field_uses[field.name]
        return len(uses) > 1 and uses[self.tasks[index]] == 1

    @cached_property
    def _field_uses(self) -> dict[str, Counter[int | None]]:
        """For each name, how often each task has such a field."""
        uses: dict[str, Counter[int | None]] = defaultdict(Counter)
        for field, task in zip(self.fields, self.tasks, strict=True):
            if field:
                uses[field.name][task] += 1
        return uses
