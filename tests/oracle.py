"""A decoder that follows codecs/README.md, and applies the model's own patches. It shares no code with the product."""

import json
import os
import re
from pathlib import Path

from blake3 import blake3

HEADER = re.compile(rb'\[loopx-context/1 (full|delta|notice) ("(?:[^"\\\n]|\\.)*"|[^ "\n]+) (\S+) (\d+) bytes\]\n')
PLAIN_REPLY = re.compile(r"^From loopx-context:\n(.*)\nEnd of loopx-context\.", re.MULTILINE | re.DOTALL)
LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?\*/|(String\.raw)?(["'`])((?:\\.|(?!\2)[^\\])*)\2""", re.DOTALL)
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\n": ""}
NO_FAILURE = re.compile(r"Script (completed|running)|(Exit code: 0\n.*)?Success\. Updated", re.DOTALL)


def digest(data):
    return blake3(data).hexdigest()[:16]


def captures(message):
    """(kind, name, subject, body) for each capture. Raises ValueError for a damaged message."""
    rest, found = message.encode(), []
    while rest or not found:
        if not (header := HEADER.match(rest)):
            raise ValueError("no header")
        kind, name, subject, size = (group.decode() for group in header.groups())
        start = rest.index(b"\n", header.end()) + 1 if kind == "full" else header.end()
        body = rest[start : start + int(size)]
        end = start + int(size) + (not body.endswith(b"\n"))
        if rest[end : end + 22] != f"[end {digest(rest[:end])}]".encode():
            raise ValueError("wrong seal")
        found.append((kind, json.loads(name) if name.startswith('"') else name, subject, body))
        rest = rest[end + 22 :].lstrip(b"\n")
    return found


def patched(base, body):
    lines, result, position = LINE.findall(base), b"", 0
    for line in LINE.findall(body):
        if hunk := re.match(rb"@@ (\d+),(\d+)", line):
            result += b"".join(lines[position : int(hunk[1]) - 1])
            position = int(hunk[1]) - 1 + int(hunk[2])
        elif line[:2] in (b"+ ", b"= "):
            result += line[2:]
        elif line == b"\\ no newline at the end\n":
            result = result[:-1]
        else:
            assert line.startswith((b"- ", b"moved: ", b"after: ")), line
    return result + b"".join(lines[position:])


def read(message, texts):
    """Apply a message's captures to `texts`, and tell which names it has replaced or made void."""
    try:
        found = [capture for capture in captures(message) if capture[0] != "notice"]
    except ValueError:
        names = list(texts)
        texts.clear()
        return names
    for kind, name, subject, body in found:
        base, _, revision = subject.rpartition("..")
        text = texts.pop(name, None)
        if kind == "full":
            text = body
        elif text is not None and digest(text) == base:
            text = patched(text, body)
        if text is not None and digest(text) == revision:
            texts[name] = text
    return [name for _, name, _, _ in found]


def held(messages):
    """The texts, by name, that a reader of `messages` holds."""
    texts = {}
    for message in messages:
        read(message, texts)
    return {name: text.decode() for name, text in texts.items()}


def unescaped(escape):
    code = escape[1]
    return chr(int(code[1:].strip("{}"), 16)) if len(code) > 1 else ESCAPES.get(code, code)


def literals(source):
    """The strings that stand whole in some JavaScript."""
    for raw, quote, body in COMMENT_OR_STRING.findall(source):
        if quote and not (quote == "`" and re.search(r"(?<!\\)\$\{", body)):
            text = body if raw else re.sub(r"(?s)\\(u\{\w+\}|u\w{4}|x\w\w|.)", unescaped, body)
            yield text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def file_patches(call):
    """(verb, path, body) for each file of each patch that stands literally in a custom tool call."""
    for text in {"apply_patch": [call["input"]], "exec": literals(call["input"])}.get(call["name"], []):
        if patch := re.fullmatch(r"(?s)\s*\*\*\* Begin Patch\n(.*\n)\*\*\* End Patch\s*", text):
            _, *parts = re.split(r"(?m)^\*\*\* (Add|Update|Delete) File: (.*)\n", patch[1])
            yield from zip(parts[::3], parts[1::3], parts[2::3], strict=True)


def only_place(lines, wanted, start):
    places = [at for at in range(start, len(lines)) if lines[at : at + len(wanted)] == wanted]
    return places[0] if wanted and len(places) == 1 else None


def after_own_patch(text, verb, body):
    """The text after one file's patch, or as it was unless each hunk applies exactly and in one place."""
    if verb == "Add":
        return re.sub(r"(?m)^\+", "", body)
    if verb != "Update" or not text.endswith("\n"):
        return text
    ending = "\r\n" if text.count("\r\n") == text.count("\n") else "\n"
    lines, position = text.split(ending)[:-1], 0
    _, *hunks = re.split(r"(?m)^@@ ?(.*)\n", body if body.startswith("@@") else f"@@\n{body}")
    for heading, hunk in zip(hunks[::2], hunks[1::2], strict=True):
        rows = [row or " " for row in hunk.removesuffix("*** End of File\n").split("\n")[:-1]]
        old, new = ([row[1:] for row in rows if row[0] in signs] for signs in (" -", " +"))
        if heading:
            if (at := only_place(lines, [heading], position)) is None:
                return text
            position = at + 1
        if not rows:
            continue
        if hunk.endswith("*** End of File\n"):
            position = max(position, len(lines) - len(old))
        if (at := only_place(lines, old, position)) is None or any(row[0] not in " +-" for row in rows):
            return text
        lines[at : at + len(old)] = new
        position = at + len(new)
    return "".join(line + ending for line in lines)


def is_file(name, path, cwd):
    """A name is relative to the project, which is the thread's folder or one above it."""
    return any(os.path.normpath(cwd / path) == os.path.normpath(folder / name) for folder in (cwd, *cwd.parents))


def parts_of(item):
    content = item.get("content") or item.get("output") or []
    return [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]


def our_part(text):
    """Our message in a developer message, or None. Under a shell that prints a greeting, it follows that."""
    if text.startswith("[loopx-context/") or (text.startswith("Warning: truncated") and "[loopx-context/" in text):
        return text
    plain = PLAIN_REPLY.search(text)
    return plain[1] if plain else None


def messages(request):
    """Our messages in a request to the model."""
    return [message for text in request.texts("developer") if (message := our_part(text))]


def unreadable(request):
    """The developer messages that have our captures in some other form, such as escaped JSON."""
    return [text for text in request.texts("developer") if "[loopx-context/" in text and not our_part(text)]


def by_captures(request):
    return held(messages(request))


def replay(request):
    """The texts that the model holds, and each revision that its patches gave. A patch counts where its call stands."""
    items = request.body["input"]
    outputs = {item.get("call_id"): "".join(parts_of(item)) for item in items if "output" in item}
    captured, texts, own, cwd = {}, {}, set(), Path("/")
    for item in items:
        if item.get("type") == "custom_tool_call" and NO_FAILURE.match(outputs.get(item["call_id"], "")):
            for verb, path, body in file_patches(item):
                for name in texts:
                    if is_file(name, path, cwd):
                        texts[name] = after_own_patch(texts[name], verb, body)
                        own.add(digest(texts[name].encode()))
        for part in parts_of(item):
            if item.get("role") == "developer" and (message := our_part(part)):
                for name in read(message, captured):
                    texts.pop(name, None)
                    if name in captured:
                        texts[name] = captured[name].decode()
            elif "role" in item and (found := re.search(r"(?s)<environment_context>.*?<cwd>(.*?)</cwd>", part)):
                cwd = Path(found[1])
    return texts, own


def holds(request):
    return replay(request)[0]


def not_withdrawn(texts, sent):
    latest = {name: topic for message in sent for kind, name, topic, _ in captures(message) if kind == "notice"}
    return {name: text for name, text in texts.items() if latest.get(name) != "withdrawn"}


def in_force_after(sent):
    """The texts that a reader of these messages holds, and has not been told to drop."""
    return not_withdrawn(held(sent), sent)


def in_force(request):
    return not_withdrawn(holds(request), messages(request))


def kinds(request):
    return [kind for message in messages(request) for kind, *_ in captures(message)]


def notices(request):
    found = [capture for message in messages(request) if message[0] == "[" for capture in captures(message)]
    return [(subject, body.decode()) for kind, _, subject, body in found if kind == "notice"]
