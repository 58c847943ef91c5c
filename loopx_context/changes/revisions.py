"""Bringing the chronicle of a Goal file up to date with its text. This writes nothing."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from loopx_context import gate
from loopx_context.changes import accidents, approval, authorship, witnesses
from loopx_context.changes.authorship import Deed, Edit, Verdict
from loopx_context.changes.chronicle import Change, Chronicle, Revision
from loopx_context.changes.witnesses import Witnesses
from loopx_context.codec.frame import digest
from loopx_context.codex.transcript.activity import MAX_RUNNING_SECONDS
from loopx_context.loopx import views
from loopx_context.plans.goal_files import Reading
from loopx_context.store import last_good, snapshots
from loopx_context.store.state import State
from loopx_context.system.reader import Reader

_MAX_EDITS = 50  # Between two hooks. Earlier ones are taken together with the first of these.


class Chronicler:
    """For one file. `texts` collects each text that the chronicle has come to name."""

    def __init__(self, state: State, reading: Reading, evidence: Witnesses, now: float) -> None:
        self._state, self._reading, self._file = state, reading, reading.file
        self._witnesses, self._now = evidence, now
        self._real_path = os.path.realpath(f"{self._file.root}/{self._file.path}")
        self._paths = (f"{self._file.root}/{self._file.path}", self._real_path)
        self.texts: dict[str, bytes] = {}

    def corrected(self, chronicle: Chronicle) -> Chronicle:
        """With the evidence that has come in for earlier revisions."""
        for old in [revision for revision in chronicle.revisions if revision.awaits_evidence]:
            deeds = self._witnesses.deeds(self._real_path, old.time - authorship.CLOCK_SLACK, old.time)
            since = max((each.time for each in chronicle.revisions if each.time < old.time), default=0.0)
            verdict = authorship.author_at(old.time, since, self._paths, deeds)
            if verdict.deed:
                new = replace(old, author=verdict.author, thread=verdict.deed.thread, awaits_evidence=False)
            else:
                new = replace(old, awaits_evidence=verdict.awaits_evidence and self._is_recent(old.time))
            chronicle = approval.corrected(chronicle, old, new, self._was_asked(verdict.deed))
        return chronicle

    def _is_recent(self, time: float) -> bool:
        return abs(self._now - time) < MAX_RUNNING_SECONDS

    def with_current_text(self, chronicle: Chronicle | None, current: bytes, *, is_draft: bool) -> Chronicle | None:
        """None if the file has changed again, so that another thread may have recorded a later text."""
        stamp, saved = gate.stamp(self._real_path), self._reading.saved or b""
        if stamp is None or gate.content(self._real_path, len(saved) + 1) != gate.checksum(saved):
            return None
        changed_at = stamp[0] / 1e9
        earlier = self._earlier_text(chronicle)
        if chronicle is None and earlier is not None:  # An earlier release has kept it.
            saved_at = last_good.saved_at(self._state, self._file.root, self._file.path)
            chronicle = self._begun(Edit(earlier, saved_at, Verdict("unknown")), is_draft=is_draft)
            if earlier == current.decode():
                return chronicle
        since = chronicle.latest.time if chronicle else self._now - MAX_RUNNING_SECONDS
        is_old_news = chronicle is None and not self._is_recent(changed_at)
        deeds = [] if is_old_news else self._witnesses.deeds(self._real_path, since, changed_at)
        edits = authorship.edits(earlier, since, current.decode(), changed_at, self._paths, deeds)[-_MAX_EDITS:]
        if chronicle is None:
            first, *edits = edits
            chronicle, earlier = self._begun(first, is_draft=is_draft), first.text
        for edit in edits:
            chronicle = self._after(chronicle, earlier, edit)
            earlier = edit.text
        return chronicle

    def _earlier_text(self, chronicle: Chronicle | None) -> str | None:
        text = last_good.load(self._state, Reader(), self._file.root, self._file.path)
        if chronicle and (text is None or digest(self._as_delivered(text)) != chronicle.latest.revision):
            text = snapshots.find(self._state, chronicle.latest.revision) or text
        return None if text is None else text.decode()

    def _as_delivered(self, text: bytes) -> bytes:
        return views.view(text, is_loopx_file=self._file.is_loopx_state).text

    def _kept(self, text: str) -> str:
        """The revision of `text`, which joins `texts`."""
        delivered = self._as_delivered(text.encode(errors="replace"))
        self.texts[digest(delivered)] = delivered
        return digest(delivered)

    def _revision(self, edit: Edit) -> Revision:
        verdict = edit.verdict
        author = "unknown" if verdict.author == "owner" and self._witnesses.ran_out_of_time else verdict.author
        thread = verdict.deed.thread if verdict.deed else None
        return Revision(self._kept(edit.text), edit.time, author, thread, awaits_evidence=verdict.awaits_evidence)

    def _begun(self, first: Edit, *, is_draft: bool) -> Chronicle:
        """To register a file is to make it one's own. But nobody saw who wrote one that a rule has found."""
        if not first.verdict.deed:
            first = replace(first, verdict=Verdict("unknown" if self._file.rule_words else "owner"))
        return approval.begun(self._file.path, self._revision(first), is_draft=is_draft)

    def _after(self, chronicle: Chronicle, earlier: str | None, edit: Edit) -> Chronicle:
        revision = self._revision(edit)
        if revision.revision == chronicle.latest.revision:
            return chronicle
        earlier_revision = revision.revision if earlier is None else self._kept(earlier)
        old, new = self.texts[earlier_revision].decode(), self.texts[revision.revision].decode()
        was_asked = self._was_asked(edit.verdict.deed)
        chronicle = approval.after_revision(chronicle, revision, old, new, self._file.protection, was_asked)
        if self._file.role != "log" and (accident := accidents.in_edit(old, new)):
            from loopx_context.changes import change_wording  # Few edits need it.

            name, program = self._reading.source.name, self._state.command()
            warning = change_wording.accident(name, accident == "conflict", earlier_revision, program)
            chronicle = replace(chronicle, untold_accidents=(*chronicle.untold_accidents, warning)[-2:])
        return chronicle

    def _was_asked(self, deed: Deed | None) -> Callable[[Change], bool]:
        @cache
        def prompts() -> list[str]:
            return witnesses.typed_prompts(deed) if deed else []

        def was_asked(change: Change) -> bool:
            from loopx_context.changes import prompt_approval  # Few edits need it.

            return any(
                prompt_approval.asks_for(prompt, change, os.path.basename(self._file.path)) for prompt in prompts()
            )

        return was_asked
