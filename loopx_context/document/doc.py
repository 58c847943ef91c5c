"""One text of a plan, and all that we can tell from it."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

from loopx_context.document.outline import Outline

if TYPE_CHECKING:
    from loopx_context.document.nesting import Line
    from loopx_context.document.tasks import Counts, Task
    from loopx_context.document.values import Values

Format = Literal["markdown", "json", "yaml"]

_FORMATS: dict[str, Format] = {"json": "json", "yaml": "yaml", "yml": "yaml"}
_STATUS_UNDER_TITLE = r"\s*+# .*+\s*+(?:## )?[*]*Status\b[*:\s]*+(.+)"  # As in BMAD's stories.
# A hook reads the same two revisions for the delta, for protection and for accidents.
_outline_of = lru_cache(maxsize=4)(Outline)


class Doc:
    """It is cheap to make. Each part imports its module when it is first used, to keep a hook's start short."""

    def __init__(self, text: str, path: str = "") -> None:
        self.text, self.path = text, path

    @cached_property
    def format(self) -> Format:
        """By the path's ending. With no path the text decides, since a capture's name need not be a file's."""
        if self.path:
            return _FORMATS.get(self.path.rpartition(".")[2].lower(), "markdown")
        from loopx_context.document import nesting

        return nesting.format_of(self.lines)

    @cached_property
    def outline(self) -> Outline:
        return _outline_of(self.text)

    @property
    def lines(self) -> list[str]:
        """Without line ends, spaces at their ends, or a byte order mark."""
        return self.outline.lines

    @cached_property
    def nesting(self) -> list[Line]:
        """Each line with its depth and kind."""
        from loopx_context.document import nesting

        return (
            nesting.of_markdown(self.outline) if self.format == "markdown" else nesting.of_data(self.lines, self.format)
        )

    @cached_property
    def values(self) -> Values:
        """What its JSON or YAML says; in Markdown, its front matter."""
        from loopx_context.document import values

        if self.format == "markdown":
            return values.of_front_matter(self.lines[: self.outline.body_start])
        return values.of_json(self.text) if self.format == "json" else values.of_yaml(self.nesting)

    @property
    def problem(self) -> str | None:
        """Why it cannot be parsed, as a clause that names the line."""
        return self.outline.problem if self.format == "markdown" else self.values.problem

    def front_matter(self, key: str) -> str | None:
        """A plain value at the top level of a Markdown text's front matter."""
        value = self._front_matter_fields.get(key)
        return str(value) if isinstance(value, str) else None

    @property
    def _front_matter_fields(self) -> dict[str, object]:
        root = self.values.root if self.format == "markdown" and self.outline.body_start else None
        return root if isinstance(root, dict) else {}

    @cached_property
    def tasks(self) -> list[Task]:
        from loopx_context.document import data_tasks, markdown_tasks

        if self.format != "markdown":
            return data_tasks.find(self.values.root)
        # Front matter can list tasks. Its own status is `says_done`.
        lists = [value for value in self._front_matter_fields.values() if isinstance(value, list)]
        return (data_tasks.find(lists) if lists else []) + markdown_tasks.find(self.outline)

    @cached_property
    def counts(self) -> Counts:
        from loopx_context.document.tasks import Counts

        return Counts.of(self.tasks)

    @property
    def has_begun(self) -> bool:
        """Whether any task or subtask is done or cancelled."""
        return any(task.state in ("done", "cancelled") for task in self.tasks)

    @property
    def says_done(self) -> bool | None:
        """What the status in its front matter, or else right under its title, says. None where it has none."""
        from loopx_context.document import marks

        status = self.front_matter("status") or self.front_matter("Status")
        if not status and (line := re.match(_STATUS_UNDER_TITLE, self.text)):
            status = line[1]
        return marks.of_status(status) in ("done", "cancelled") if status else None

    @property
    def is_finished(self) -> bool:
        """Whether no work is left. What a plan says of itself counts only if it has no tasks."""
        if self.problem:
            return False
        return self.counts.all_done if self.tasks else bool(self.says_done)
