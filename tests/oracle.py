"""A decoder that follows codecs/README.md and shares no code with the product."""

import json
import re

from blake3 import blake3

HEADER = re.compile(rb'\[loopx-context/1 (full|delta|notice) ("(?:[^"\\\n]|\\.)*"|[^ "\n]+) (\S+) (\d+) bytes\]\n')
PLAIN_REPLY = re.compile(r"^From loopx-context:\n(.*)\nEnd of loopx-context\.", re.MULTILINE | re.DOTALL)
LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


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


def held(messages):
    """The texts, by name, that a reader of `messages` holds."""
    texts = {}
    for message in messages:
        try:
            found = captures(message)
        except ValueError:
            texts, found = {}, []
        for kind, name, subject, body in found:
            if kind == "notice":
                continue
            base, _, revision = subject.rpartition("..")
            text = texts.pop(name, None)
            if kind == "full":
                text = body
            elif text is not None and digest(text) == base:
                text = patched(text, body)
            if text is not None and digest(text) == revision:
                texts[name] = text
    return {name: text.decode() for name, text in texts.items()}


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


def holds(request):
    return held(messages(request))


def in_force_after(sent):
    """The texts that a reader of these messages holds, and has not been told to drop."""
    latest = {name: topic for message in sent for kind, name, topic, _ in captures(message) if kind == "notice"}
    return {name: text for name, text in held(sent).items() if latest.get(name) != "withdrawn"}


def in_force(request):
    return in_force_after(messages(request))


def kinds(request):
    return [kind for message in messages(request) for kind, *_ in captures(message)]


def notices(request):
    found = [capture for message in messages(request) if message[0] == "[" for capture in captures(message)]
    return [(subject, body.decode()) for kind, _, subject, body in found if kind == "notice"]
