"""The tasks of a PLAN file of GSD's. They are XML elements with no marks: a SUMMARY file says that all are done."""

from __future__ import annotations

import re
from functools import cached_property

from loopx_context.document.doc import Doc
from loopx_context.document.tasks import State, Task

_TASK = re.compile(r"<task[\s>]")
_NAME = re.compile(r"<(?:name|decision|what-built)>([^<]++)")


class XmlPlan(Doc):
    """Its boxes are checks, which nobody ticks. With no task element, the whole file is one task."""

    def __init__(self, text: str, path: str, *, is_done: bool) -> None:
        super().__init__(text, path)
        self._state: State = "done" if is_done else "open"

    @property
    def problem(self) -> None:
        return None

    @cached_property
    def tasks(self) -> list[Task]:
        names = [_NAME.search(element) for element in _TASK.split(self.text)[1:]] or [None]
        return [Task(" ".join(name[1].split()) if name else self.path, self._state) for name in names]
