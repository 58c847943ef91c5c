"""The early exit of a hook call. It can say only that nothing has changed, or why it does not know.

A full run that finds nothing to do leaves a receipt (delivery/receipts.py): each look that it took at the world, with
what it saw, and a bookmark in the thread's transcript. The gate takes the same looks again, and checks that nothing of
interest follows the bookmark.

This runs at every prompt and tool call, so it uses only what is built into the interpreter: `os` or `json` would each
cost more than all the rest.
"""

import _imp
import marshal
import sys
from _json import make_scanner

if sys.platform == "win32":  # Elsewhere, to import `system` would slow every call.
    from loopx_context.system import windows as posix
    from loopx_context.system.ospath import spelled
else:
    import posix as posix

    spelled = str

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from os import DirEntry
    from typing import Any

REGISTRY = "registry.json"
DEFAULT_HOME = "~/.local/state/loopx-context"
ANCHOR_BYTES = 256
CHECKSUM_BYTES = 8
MAX_SEARCH_ENTRIES = 20_000
FILE, FOLDER, SPECIAL, ABSENT = "file", "folder", "special", "absent"
LINK = "link to "

_KINDS = {0o100000: FILE, 0o040000: FOLDER}
_KIND_BITS, _LINK_BITS = 0o170000, 0o120000
_PIECE = 32 << 10  # Fresh memory for one large piece costs more than reading it does.
_MAX_TAIL_BYTES = 4 << 20
_MOVE_BOOKMARK_AFTER = 32 << 10
_MAX_FILES_OF_A_PLAN = 500
_MAX_FIRST_LINE_BYTES = 256 << 10


def default_state_home() -> str:
    import os

    xdg = os.environ.get("XDG_STATE_HOME", "")
    usual = os.path.join(xdg, "loopx-context") if os.path.isabs(xdg) else DEFAULT_HOME
    return spelled(os.path.abspath(os.path.expanduser(os.environ.get("LOOPX_CONTEXT_HOME") or usual)))


def checksum(data: bytes) -> bytes:
    """64 bits of SipHash, as Python checks its own bytecode. It may differ in another Python: only caches keep it."""
    return _imp.source_hash(0, data)


def _file_name(text: str) -> str:
    """A name that stands for `text` in every Python: its remainder by a prime of 128 bits."""
    return f"{int.from_bytes(text.encode(errors='surrogatepass')) % (2**128 - 159):032x}"


def thread_key(transcript: str | None, session: str | None = None, agent: str | None = None) -> str:
    """Hooks share a session id across subagents, reviews and reverts, so the transcript names the thread."""
    return _file_name(spelled(transcript or "") or f"session {session or ''} agent {agent or ''}")


def folder_key(folder: str) -> str:
    return _file_name(f"folder {folder}")


def memory_file(key: str) -> str:
    return f"threads/{key}.json"


def receipt_file(key: str) -> str:
    return f"cache/receipt-{key}"


# The looks. system.reader.Reader takes them for a full run, and the gate takes them again.


def entry(path: str) -> str:
    """What is at `path`, without following a link there."""
    try:
        bits = posix.lstat(path).st_mode & _KIND_BITS
        return LINK + posix.readlink(path) if bits == _LINK_BITS else _KINDS.get(bits, SPECIAL)
    except OSError:
        return ABSENT


def identity(path: str) -> tuple[int, int] | None:
    try:
        status = posix.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def read_open_file(handle: int, limit: int, start: int = 0) -> bytes | str:
    """Up to `limit` bytes of a regular file, or the kind of anything else. It closes `handle`."""
    try:
        status = posix.fstat(handle)
        kind = _KINDS.get(status.st_mode & _KIND_BITS, SPECIAL)
        if kind != FILE:
            return kind
        data = b""
        while len(data) < limit and start + len(data) < status.st_size:
            piece = posix.pread(handle, min(limit, status.st_size - start) - len(data), start + len(data))
            if not piece:
                break
            data += piece
        return data
    finally:
        posix.close(handle)


def read(path: str, limit: int, start: int = 0) -> bytes | str:
    return read_open_file(posix.open(path, posix.O_RDONLY | posix.O_NONBLOCK), limit, start)


def content(path: str, limit: int) -> bytes | str | int | None:
    """A checksum of the file's first `limit` bytes; else its kind, or the number of the error."""
    try:
        data = read(path, limit)
    except OSError as error:
        return error.errno
    return checksum(data) if isinstance(data, bytes) else data


def spans(path: str, ranges: tuple[tuple[int, int], ...]) -> list[bytes] | None:
    """A checksum for each (start, end) of a file."""
    try:
        handle = posix.open(path, posix.O_RDONLY | posix.O_NONBLOCK)
        try:
            return [_span_checksum(handle, start, end) for start, end in ranges]
        finally:
            posix.close(handle)
    except OSError:
        return None


def _span_checksum(handle: int, start: int, end: int) -> bytes:
    pieces = (posix.pread(handle, min(_PIECE, end - at), at) for at in range(start, end, _PIECE))
    return checksum(b"".join(map(checksum, pieces)))


def stamp(path: str) -> tuple[int, int, int] | None:
    """A file's change time, inode and size."""
    try:
        status = posix.lstat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino, status.st_size


def stamps(folder: str) -> dict[str, tuple[int, int, int] | None] | None:
    try:
        return {name: stamp(f"{folder}/{name}") for name in posix.listdir(folder)}
    except OSError:
        return None


def listing(folder: str) -> dict[str, str] | None:
    """The kind of each entry. A link's is just LINK."""
    try:
        with posix.scandir(folder) as entries:
            return {each.name: _kind(each) for each in entries}
    except OSError:
        return None


def _kind(entry: "DirEntry[str]") -> str:
    if entry.is_symlink():
        return LINK
    return FOLDER if entry.is_dir() else FILE if entry.is_file() else SPECIAL


def search(root: str, parts: "tuple[str | tuple[str, str], ...]") -> dict[str, str] | None:
    """The kind of each path below `root` that fits `parts`, or None if that needs too many files to be looked at.

    A part is a name; the start and end of a name; "**" for any number of folders; or "" for none but folders.
    So the gate sees only the files that a rule could match, and not the source files around them.
    """
    found, entries_seen = {"": FOLDER}, 0
    for part in parts:
        folders, found = [path for path, kind in found.items() if kind == FOLDER], {}
        for folder in folders:
            above = f"{folder}/" if folder else ""
            if isinstance(part, str) and part not in ("", "**"):
                if (kind := entry(f"{root}/{above}{part}")) != ABSENT:
                    found[above + part] = LINK if kind.startswith(LINK) else kind
                continue
            names = (listing(f"{root}/{folder}") or {}) if part else {}
            if (entries_seen := entries_seen + len(names)) > MAX_SEARCH_ENTRIES:
                return None
            if isinstance(part, str):
                found[folder] = FOLDER
                folders += [above + name for name, kind in names.items() if kind == FOLDER and name[0] != "."]
            else:
                found |= {above + name: kind for name, kind in names.items() if _fits(name, *part)}
    return found


def _fits(name: str, start: str, end: str) -> bool:
    """As in a shell, no wildcard matches the dot of a hidden name."""
    return name.startswith(start) and name.endswith(end) and (start != "" or name[0] != ".")


def variable(name: str) -> bytes | None:
    return posix.environ.get(name.encode())


LOOKS: "dict[str, Callable[..., object]]" = {
    look.__name__: look for look in (entry, identity, content, spans, stamp, stamps, listing, search, variable)
}


def why_look_again(home: str, stdin: bytes) -> str | None:
    """Why this call needs the full run, or None if it is sure that the call has nothing to do."""
    try:
        return _check(home, _parse(stdin))
    except Exception as error:
        return f"the check failed ({error!r})"  # The full run knows how to explain it to the user.


def _check(home: str, event: "dict[str, Any]") -> str | None:
    # In a tool's hook, `cwd` is that one call's folder. The hook itself runs in the thread's.
    is_about_a_tool = event["hook_event_name"] in ("PreToolUse", "PostToolUse")
    folder = posix.getcwd() if is_about_a_tool else spelled(event["cwd"])
    key = thread_key(event.get("transcript_path"), event.get("session_id"), event.get("agent_id"))
    if _is_absent(f"{home}/{memory_file(key)}"):  # We have not served it, so only its folder matters.
        if _is_absent(f"{home}/{REGISTRY}"):
            return None
        if _starts_with_a_past(event):
            return "the thread starts with a past"
        key = folder_key(folder)
    elif event.get("source") == "compact":
        return "a compaction has just ended"

    path = f"{home}/{receipt_file(key)}"
    if _is_absent(path):
        return "there is no receipt"
    receipt = _load(path)
    if receipt["gate"] != __file__:
        return "another installation left the receipt"
    if folder != receipt["real_folder" if is_about_a_tool else "folder"]:
        return f"the thread has moved to {folder}"
    if reason := _why_not_covered(receipt, event):
        return reason
    for look, arguments, seen in receipt["looks"]:
        if LOOKS[look](*arguments) != seen:
            return f"{arguments[0]} has changed ({look})"
    if receipt["rests_on_memory"] and not can_write(f"{home}/{memory_file(key)}"):
        return "the thread's memory cannot be written, so a compaction may have gone unnoted"
    return _news_in_transcript(path, receipt, event.get("turn_id")) if receipt["bookmark"] else None


def _why_not_covered(receipt: "dict[str, Any]", event: "dict[str, Any]") -> str | None:
    name = event["hook_event_name"]
    if name not in receipt["events"] or event.get("tool_name") in receipt["except_tools"]:
        return f"the receipt does not cover this {name}"
    if receipt["caller"] not in (None, (event.get("session_id"), event.get("agent_id"))):
        return "the receipt is for another session or agent"
    if receipt["turn"] not in (None, event.get("turn_id")):
        return "the receipt is for another turn"
    if name == "PreToolUse":  # That call has done nothing yet.
        return None
    said, done = (f"{event.get(field, '')}".encode(errors="replace") for field in ("prompt", "tool_input"))
    return _word_that_may_choose(receipt, said, said + done)


def _word_that_may_choose(receipt: "dict[str, Any]", prompts: bytes, text: bytes) -> str | None:
    """Why `text`, which has `prompts` in it, may change the thread's plan.

    Code often has a plan's name in it. But a tool call takes a plan only by writing to it.
    """
    for word in receipt["trigger_words"]:
        if word in text:
            return f"the thread mentions {word.decode()}"
    words = prompts.lower().replace(b"-", b" ").replace(b"_", b" ")
    for phrase in receipt["phrases"] if b" plan" in words else ():
        if phrase in words:
            return f"the thread mentions {phrase.decode()}"
    for name, written_path, places in receipt["other_plans"] if text else ():
        if name in text and (name in prompts or written_path in text or _changed_after(receipt["born"], places)):
            return f"the thread mentions the plan {name.decode()}"
    return None


def _changed_after(time_ns: int, paths: "tuple[str, ...]") -> bool:
    """Whether any of `paths`, or anything below one, may have changed after that time."""
    pending = list(paths)
    for path in pending:
        if (stamp(path) or (0,))[0] > time_ns or len(pending) > _MAX_FILES_OF_A_PLAN:
            return True
        pending += [f"{path}/{name}" for name in listing(path) or ()]
    return False


def _is_absent(path: str) -> bool:
    """Raises where that cannot be told."""
    try:
        posix.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return True
    return False


def _starts_with_a_past(event: "dict[str, Any]") -> bool:
    """Whether this starts a resume, fork, revert, subagent, review or recovery, which may inherit something of ours."""
    name, transcript = event["hook_event_name"], event.get("transcript_path")
    if name == "UserPromptSubmit" and transcript:  # A reviewer has no start hook, and its owner's session id.
        return (event.get("session_id") or "") not in transcript
    if name not in ("SessionStart", "SubagentStart") or not transcript:
        return False
    if event.get("source") not in ("startup", "clear"):
        return True
    start = read(transcript, _MAX_FIRST_LINE_BYTES)  # Codex 0.154.0 calls a fork's start "startup" too.
    return not isinstance(start, bytes) or b'"forked_from_id":"' in start.partition(b"\n")[0]


def can_write(path: str) -> bool:
    """Whether a file could be written beside `path` just now."""
    probe = f"{path}.{posix.getpid()}"
    try:
        write(probe, b"probe")
        posix.unlink(probe)
    except OSError:
        return False
    return True


def _news_in_transcript(path: str, receipt: "dict[str, Any]", turn: str | None) -> str | None:
    """What follows the receipt's bookmark that the gate cannot pass over. If nothing does, the bookmark moves on."""
    bookmark = receipt["bookmark"]
    anchor = bookmark["anchor"]
    data = read(bookmark["transcript"], _MAX_TAIL_BYTES, bookmark["offset"] - len(anchor))
    if not isinstance(data, bytes) or len(data) == _MAX_TAIL_BYTES or not data.startswith(anchor):
        return "the transcript was replaced, or has grown by megabytes"
    start, end = len(anchor), data.rfind(b"\n") + 1
    for word in bookmark["words"]:
        if data.find(word, start) >= 0:
            return f"the transcript has {word.decode()}"

    if receipt["trigger_words"] or receipt["other_plans"]:
        prompts = b"".join(line for word in bookmark["prompt_words"] for line in _lines_with(word, data, start))
        if reason := _word_that_may_choose(receipt, prompts, data[start:]):
            return reason

    # A turn that the transcript does not have means that Codex has stopped writing it.
    turns = list(bookmark["turns"])
    for line in _lines_with(b'"task_started"', data[:end], start):
        record = _parse(line)
        started = record["payload"]
        if record["type"] != "event_msg" or started["type"] != "task_started":
            return "the transcript quotes the start of a turn"
        if started.get("model_context_window") not in (None, bookmark["window"]):
            return "the model has another context window"
        turns.append(started["turn_id"])
    turns = turns[-bookmark["turns_kept"] :]
    if turn and turn not in turns:
        return "the transcript lacks this turn"

    if end - start > _MOVE_BOOKMARK_AFTER:
        bookmark.update(offset=bookmark["offset"] + end - start, anchor=data[end - ANCHOR_BYTES : end], turns=turns)
        _save(path, receipt)
    return None


def _lines_with(word: bytes, data: bytes, start: int) -> list[bytes]:
    lines = []
    while (found := data.find(word, start)) >= 0:
        start = data.find(b"\n", found) + 1 or len(data)
        lines.append(data[data.rfind(b"\n", 0, found) + 1 : start])
    return lines


class _JsonOptions:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def _parse(data: bytes) -> "Any":
    text = data.decode().strip()
    value, end = make_scanner(_JsonOptions)(text, 0)  # type: ignore[arg-type]
    if end != len(text):
        raise ValueError("text follows the JSON")
    return value


def seal(receipt: object) -> bytes:
    """A receipt's file: a checksum, and then the receipt."""
    data = marshal.dumps(receipt)  # type: ignore[arg-type]
    return checksum(data) + data


def _load(path: str) -> "Any":
    sealed = read(path, 1 << 30)
    if not isinstance(sealed, bytes) or sealed[:CHECKSUM_BYTES] != checksum(sealed[CHECKSUM_BYTES:]):
        raise ValueError("the receipt is damaged")
    return marshal.loads(sealed[CHECKSUM_BYTES:])


def _save(path: str, receipt: object) -> None:
    """A receipt holds all that it depends on, so it does no harm if this one replaces a newer one."""
    temporary = f"{path}.{posix.getpid()}"
    write(temporary, seal(receipt))
    posix.replace(temporary, path)


def write(path: str, data: bytes) -> None:
    handle = posix.open(path, posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC, 0o600)
    try:
        posix.write(handle, data)
    except OSError:
        posix.unlink(path)
        raise
    finally:
        posix.close(handle)
