"""From Goal files, and their last good texts, to the state of each as a source."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from msgspec import Struct

from loopx_context.codec.encode import Document
from loopx_context.codec.frame import digest
from loopx_context.delivery import wording
from loopx_context.loopx import views
from loopx_context.loopx.views import View
from loopx_context.plans import documents, files, renames
from loopx_context.plans.files import File, Text
from loopx_context.plans.sources import Current, Fault, LastGood, OverLimit, Problem, Source, Unreadable
from loopx_context.store import last_good
from loopx_context.store.state import State
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

StoredTodos = Sequence[Mapping[str, object]]


class Reading(Struct, frozen=True):
    file: File
    source: Source
    saved: bytes | None = None  # The file's bytes.
    view: View | None = None  # Of the file alone, without what LoopX's store adds.
    new_good_text: bytes | None = None  # To be kept as the last good one.
    lost_text: bytes | None = None  # What LoopX's stub replaced. A notice tells how to read it.
    text: bytes | None = None  # The file's, as UTF-8, unless it is that stub.

    @property
    def fault(self) -> Fault | None:
        return self.source.fault if isinstance(self.source, LastGood | Unreadable) else None


class GoalFiles:
    """`known_unreadable` names the documents that an earlier call has already waited for."""

    def __init__(self, state: State, reader: Reader, known_unreadable: frozenset[str]) -> None:
        self._state, self._reader, self._known_unreadable = state, reader, known_unreadable

    def read(self, wanted: Sequence[File], deadline: Deadline, stored: Mapping[File, StoredTodos]) -> list[Reading]:
        results = files.read_settled(self._reader, wanted, self._may_be_unfinished, deadline)
        return [
            self._readable(file, result, stored.get(file))
            if isinstance(result, Text)
            else self._unreadable(file, result)
            for file, result in zip(wanted, results, strict=True)
        ]

    def _is_last_good(self, file: File, text: bytes) -> bool:
        return last_good.is_kept(self._state, self._reader, file.root, file.path, text)

    def _last_good(self, file: File) -> bytes | None:
        text = last_good.load(self._state, self._reader, file.root, file.path)
        return text if text is not None and len(text) <= file.whole_limit else None

    def _may_be_unfinished(self, file: File, result: Text | Fault) -> bool:
        """Editors save by renaming, or by truncating and then writing, which can stop even within a character."""
        if isinstance(result, Fault):
            is_new = documents.goal_name(file.path) not in self._known_unreadable
            return result.code in ("missing", "bad_encoding") and is_new and self._last_good(file) is not None
        if self._is_last_good(file, result.text):
            return False
        earlier = self._last_good(file)
        return earlier is not None and earlier.startswith(result.text)

    def _readable(self, file: File, result: Text, todos: StoredTodos | None) -> Reading:
        name = documents.goal_name(file.path)
        view = views.view(result.text, is_loopx_file=file.is_loopx_state)
        remarks = _remarks(name, view)
        text = view.text if todos is None else views.view(result.text, is_loopx_file=True, stored=todos).text
        if file.is_loopx_state and len(text) > file.limit:
            text = views.view(result.text, is_loopx_file=True, todos=False).text  # The owner's words come first.
            if len(text) > file.limit:
                return Reading(file, OverLimit(name, file.limit, remarks=remarks))
            remarks += (wording.todos_left_out(name, file.limit),)
        if not views.is_stub(result.text):
            new_good_text = None if self._is_last_good(file, result.text) else result.text
            source = Current(_document(file, text), remarks=remarks)
            return Reading(file, source, result.saved, view, new_good_text, text=result.text)

        lost = self._last_good(file) or None
        if lost:
            text += wording.LOST_PROSE.encode() + views.view(lost, todos=False).text
        stub = wording.stub(name, digest(lost) if lost else None, self._state.command())
        source = Current(_document(file, text), remarks=(*remarks, stub))
        return Reading(file, source, result.saved, view, lost_text=lost)

    def _unreadable(self, file: File, fault: Fault) -> Reading:
        name = documents.goal_name(file.path)
        if fault.code == "too_large":
            return Reading(file, OverLimit(name, file.limit, file.command))
        text = self._last_good(file)
        if text is None:
            return Reading(file, Unreadable(name, fault))
        view = views.view(text, is_loopx_file=file.is_loopx_state)
        if file.is_loopx_state and len(view.text) > file.limit:
            return Reading(file, Unreadable(name, fault))
        if fault.code == "missing" and file.link_may_move:
            fault = _with_new_name(fault, file, len(text))
        return Reading(file, LastGood(_document(file, view.text), fault, remarks=_remarks(name, view)))


def _document(file: File, text: bytes) -> Document:
    elsewhere = f"{file.root}/{file.path}" if file.elsewhere else None
    return documents.document(documents.goal_name(file.path), text, file.role, elsewhere)


def _with_new_name(fault: Fault, file: File, size: int) -> Fault:
    new = renames.new_name(file.root, file.path, size)
    if new is None:
        return fault
    command = f"loopx-context goal add {shlex.quote(new)}"
    return Fault(
        fault.code,
        fault.problem,
        f"{fault.fix}; or, if it is now {new} and you still want it delivered, run `{command}`",
    )


def _remarks(name: str, view: View) -> tuple[Problem, ...]:
    if view.damage:
        return (wording.delivered_whole(name, view.damage),)
    return (wording.empty(name),) if documents.is_blank(view.text) else ()
