"""A plan that the user approved in Plan mode, as a source."""

from __future__ import annotations

import os

from loopx_context.codex.home import codex_home
from loopx_context.codex.transcript.plan_mode import Approval
from loopx_context.errors import cause
from loopx_context.plans import documents
from loopx_context.plans.documents import APPROVED_PLAN
from loopx_context.plans.sources import Current, Fault, Source, Unreadable
from loopx_context.system.reader import Reader

MAX_BYTES = 1 << 20


def source(reader: Reader, approval: Approval) -> Source:
    if approval.attachment is None:
        return Current(documents.document(APPROVED_PLAN, approval.text.encode(errors="replace")))
    try:
        return Current(documents.document(APPROVED_PLAN, _attachment(reader, approval.attachment)))
    except (OSError, ValueError) as error:
        problem = f"The approved plan {approval.attachment} cannot be read ({cause(error)})"
        return Unreadable(APPROVED_PLAN, Fault("unreadable", problem, "give the agent the plan again"))


def _attachment(reader: Reader, path: str) -> bytes:
    """A prompt names the file, so it is read only from its one place in the Codex home, and through no link."""
    reader.variable("CODEX_HOME")
    home = reader.resolve(codex_home())
    named_home, folder, rest = path.rpartition("/attachments/")
    if not reader.is_same_place(reader.resolve(named_home), home):
        raise ValueError("it is not in the Codex home")
    data = reader.read_below(home, os.path.normpath(f".{folder}{rest}"), MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it has over {MAX_BYTES:,} bytes")
    return data.decode().encode()
