"""The part of a survey that finds who has changed each Goal file, and what awaits the owner's approval."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes.chronicle import Chronicle, Watch
from loopx_context.codec.frame import digest
from loopx_context.codex.transcript.records import Activity
from loopx_context.delivery.subject import Subject
from loopx_context.plans.files import File
from loopx_context.plans.goal_files import Reading
from loopx_context.plans.registry import Project
from loopx_context.plans.sources import document_of
from loopx_context.store import chronicles, roster, snapshots
from loopx_context.store.state import State
from loopx_context.system import git
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.changes.witnesses import Witnesses

_SECONDS = 3.0
_SHARE_OF_A_RENAMED_FILE = 0.7  # Of its lines, which a new file must have in common with one that has gone.


class Watched(Struct, frozen=True):
    file: File
    name: str  # Of its document.
    stored: Chronicle | None
    chronicle: Chronicle  # As it is to be stored.
    texts: dict[str, bytes] = {}  # By revision: the latest, and those that are to be stored with it.
    is_current: bool = True

    @property
    def watch(self) -> Watch:
        return Watch(self.chronicle, None if self.chronicle.is_draft else self.file.protection, self.is_current)


class Watchman:
    """`activity` is the tool call that the hook is about."""

    def __init__(
        self,
        state: State,
        reader: Reader,
        project: Project,
        subject: Subject,
        activity: Activity | None,
        deadline: Deadline,
    ) -> None:
        self._state, self._reader, self._project, self._subject = state, reader, project, subject
        self._activity, self._deadline, self._now = activity, deadline, time.time()
        self._known_witnesses: Witnesses | None = None
        self._orphans: dict[str, list[Chronicle]] = {}  # By checkout.

    def watch(self, readings: list[Reading]) -> list[Watched]:
        by_file = {(reading.file.root, reading.file.path): reading for reading in reversed(readings)}
        found = [self._watch(reading, readings) for reading in reversed(by_file.values())]
        return [watched for watched in found if watched]

    def _watch(self, reading: Reading, readings: list[Reading]) -> Watched | None:
        file, document = reading.file, document_of(reading.source)
        stored = chronicles.load(self._state, self._reader, file.root, file.path)
        chronicle = stored or self._inherited(reading)
        texts = {document.revision: document.text} if document else {}
        if reading.view and file.is_loopx_state:  # Its chronicle follows the file, and not the store's Todos.
            texts[digest(reading.view.text)] = reading.view.text
        is_draft = file.draft_of is not None and (not chronicle or chronicle.is_draft)
        is_draft = is_draft and not _has_a_tick(file, readings)
        if chronicle and chronicle.is_draft and not is_draft:
            chronicle = replace(chronicle, is_draft=False, approved=chronicle.latest.revision, approved_at=self._now)
        if chronicle and not file.protection:
            chronicle = replace(chronicle, changes=())

        text = reading.text
        is_new = reading.view is not None and (not chronicle or chronicle.latest.revision != digest(reading.view.text))
        is_current = True
        if (is_new and text is not None) or (chronicle and any(each.awaits_evidence for each in chronicle.revisions)):
            from loopx_context.changes.revisions import Chronicler  # Slow to import, and only an edit needs it.

            self._reader.is_repeatable = False
            chronicler = Chronicler(self._state, reading, self._witnesses(), self._now)
            chronicle = chronicle and chronicler.corrected(self._knowing_other_checkouts(chronicle, file))
            if is_new and text is not None:
                updated = chronicler.with_current_text(chronicle, text, is_draft=is_draft)
                chronicle, is_current = updated or chronicle, updated is not None
            texts |= chronicler.texts
        return Watched(file, reading.source.name, stored, chronicle, texts, is_current) if chronicle else None

    def _inherited(self, reading: Reading) -> Chronicle | None:
        """A copy in a new worktree, and a file that was renamed, come with their past."""
        file, main = reading.file, self._project.main
        found = chronicles.load(self._state, Reader(), main, file.path) if main and main != file.root else None
        if found and found.unapproved:
            return found
        if file.root not in self._orphans:
            self._orphans[file.root] = chronicles.of_missing_files(self._state, file.root)
        lines = set((reading.text or b"").splitlines())
        for orphan in self._orphans[file.root]:
            its_lines = set((snapshots.find(self._state, orphan.latest.revision) or b"").splitlines())
            if not orphan.is_draft and len(lines & its_lines) > _SHARE_OF_A_RENAMED_FILE * len(lines | its_lines):
                return replace(orphan, path=file.path)
        return None

    def _knowing_other_checkouts(self, chronicle: Chronicle, file: File) -> Chronicle:
        """A merge can bring a change that is unapproved in another worktree."""
        others = [chronicles.load(self._state, Reader(), root, file.path) for root in git.others(Reader(), file.root)]
        theirs = [change for other in others if other for change in other.unapproved]
        return replace(chronicle, undone=tuple(dict.fromkeys([*chronicle.undone, *theirs])))

    def _witnesses(self) -> Witnesses:
        from loopx_context.changes.witnesses import Witnesses

        if self._known_witnesses is None:
            threads, scan = roster.load(self._state, self._project.origin), self._subject.scan
            thread = next(iter(self._subject.thread.lineage), "")
            if scan:
                threads[scan.path] = thread
            unrecorded = [(thread, self._activity)] if self._activity and not scan else []
            self._known_witnesses = Witnesses(threads, unrecorded, self._now, self._deadline.at_most(_SECONDS))
        return self._known_witnesses


def _has_a_tick(file: File, readings: list[Reading]) -> bool:
    """Whether work on the file's plan has begun. A spec's own checklist does not show that."""
    from loopx_context.document.doc import Doc  # A plain Goal does not need it.

    of_plan = [reading for reading in readings if reading.file.draft_of == file.draft_of]
    task_files = [reading for reading in of_plan if reading.file.role in ("plan", "tasks")]
    return any(Doc((reading.text or b"").decode(), reading.file.path).counts.done for reading in task_files)
