"""Reading a file of the project, and no other, as text."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable, Sequence

from msgspec import Struct

from loopx_context.changes.chronicle import Protection
from loopx_context.delivery.wording import Role
from loopx_context.errors import ContextError, cause
from loopx_context.plans.sources import Fault
from loopx_context.system.deadline import Deadline
from loopx_context.system.encodings import to_utf8
from loopx_context.system.reader import NotRegular, Reader

SETTLE_SECONDS = 0.8
LOOPX_FOLDERS = (".loopx/", ".codex/goals/")
_UTF32_GROWTH = 4
_MAX_LOOPX_FILE_BYTES = 32 << 20


class File(Struct, frozen=True):
    """`path` is relative to `root`. `limit` is on its size as UTF-8."""

    root: str
    path: str
    encoding: str | None
    limit: int
    accepted: frozenset[str] | None = None  # The paths that the user has seen registered. None allows any.
    link_may_move: bool = False  # To another .md file beside an accepted one.
    role: Role = "goal"
    elsewhere: bool = False  # `root` is not the thread's own checkout.
    named_by_loopx: bool = False
    is_loopx_state: bool = False  # It is the Goal file that LoopX itself writes.
    rule_words: tuple[str, ...] = ()  # Of the rule that delivers it.
    protection: Protection | None = None
    draft_of: str | None = None  # The plan that a rule found it in. Nothing is protected until work on that begins.

    @property
    def whole_limit(self) -> int:
        """In LoopX's file, `limit` is on the view, which leaves the history out."""
        return max(self.limit, _MAX_LOOPX_FILE_BYTES) if self.is_loopx_state else self.limit

    @property
    def command(self) -> str:
        """The one that changes its settings. `goal add` would send a rule's file to every thread."""
        return shlex.join(["goal", "follow", *self.rule_words] if self.rule_words else ["goal", "add", self.path])


class Text(Struct, frozen=True):
    text: bytes  # UTF-8, with no BOM.
    saved: bytes  # As it is on the disk.


def target(reader: Reader, root: str, path: str) -> str:
    """Where `path` leads through any links, as a path from `root`."""
    resolved = reader.resolve(os.path.join(root, path))
    inside = reader.relative(resolved, root)
    if inside is None:
        raise ContextError(
            "outside_project",
            f"{path} leads out of the project {root}, to {resolved}",
            "move the file into the project",
        )
    return inside


def read_bytes(reader: Reader, root: str, path: str, limit: int, check: Callable[[str], None] | None = None) -> bytes:
    """Up to `limit` + 1 bytes of a regular file under `root`. `check` is given its target, and may refuse it."""
    try:
        inside = target(reader, root, path)
        if check:
            check(inside)
        return reader.read_below(root, inside, limit + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise ContextError("missing", f"{path} is missing", "restore it") from None
    except NotRegular as error:
        raise ContextError("not_a_file", f"{path} is {error.what}, not a regular file", "put a file there") from None
    except (OSError, ValueError) as error:
        raise ContextError("unreadable", f"{path} cannot be read ({cause(error)})", "make it readable") from None


def read(reader: Reader, file: File) -> Text:
    longest = _UTF32_GROWTH * (file.whole_limit + 1)
    saved = read_bytes(reader, file.root, file.path, longest, lambda inside: _require_accepted(file, inside))
    if len(saved) > longest or len(text := to_utf8(saved, file.path, file.encoding, file.command)) > file.whole_limit:
        raise too_large(file)
    return Text(text, saved)


def too_large(file: File) -> ContextError:
    problem = f"{file.path} is over the limit of {file.limit:,} bytes"
    return ContextError("too_large", problem, f"shorten it, or raise the limit with `{file.command} --max-bytes N`")


def _require_accepted(file: File, inside: str) -> None:
    """Agents and `git pull` write links and LoopX's registry, so those must not lead us to a secret in the project."""
    if file.accepted is None or inside in file.accepted:
        return
    if file.named_by_loopx and inside.startswith(LOOPX_FOLDERS):
        return
    linked_folders = {os.path.dirname(path) for path in file.accepted - {file.path}}
    if file.link_may_move and inside.lower().endswith(".md") and os.path.dirname(inside) in linked_folders:
        return  # People point a link at one plan after another.
    if not file.link_may_move and not file.named_by_loopx:
        raise ContextError(
            "not_registered", f"{file.path} is a link to {inside}", "replace the link with a regular file"
        )
    if file.path in file.accepted:
        problem = f"{file.path} now leads to {inside}, which you have not registered"
    else:
        problem = f"LoopX's registry now names {inside}, which you have not registered"
    command = "goal add" if file.named_by_loopx else f"goal add {shlex.quote(file.path)}"
    raise ContextError("not_registered", problem, f"undo that change, or accept it with `loopx-context {command}`")


def read_settled(
    reader: Reader, files: Sequence[File], may_be_unfinished: Callable[[File, Text | Fault], bool], deadline: Deadline
) -> list[Text | Fault]:
    """Read each file, and give saves that are under way a moment to finish. All files share that one wait."""

    def attempt(file: File) -> Text | Fault:
        if deadline.passed:
            reader.is_repeatable = False
            return Fault("timeout", f"there was no time left to read {file.path}", "run `loopx-context doctor`")
        try:
            return read(reader, file)
        except ContextError as error:
            return Fault.of(error)

    results = [attempt(file) for file in files]
    wait = deadline.sparing(1).at_most(2 * SETTLE_SECONDS)
    pending = list(range(len(files)))
    while pending := [i for i in pending if may_be_unfinished(files[i], results[i]) and _just_changed(files[i])]:
        if wait.passed:
            break
        time.sleep(0.02)
        for index in pending:
            results[index] = attempt(files[index])
    return results


def _just_changed(file: File) -> bool:
    path = os.path.realpath(os.path.join(file.root, file.path))
    try:
        changed = os.stat(path if os.path.exists(path) else os.path.dirname(path)).st_mtime
    except OSError:
        return False
    return abs(time.time() - changed) < SETTLE_SECONDS
