"""What JSON, YAML and front matter say, as dicts and lists.

YAML is read from the depths of its lines, as deltas see them. That covers what plans use: blocks, and one-line
`{...}` and `[...]`. All of its plain values are strings, and anchors are not followed.
"""

from __future__ import annotations

import json
import re
from typing import Any

from msgspec import Struct

from loopx_context.document import nesting
from loopx_context.document.nesting import Line

_KEY = re.compile(nesting.YAML_KEY)
_QUOTED = r""""(?:[^"\\]|\\.)*+"?|(?<!\w)'[^']*+'?"""


class Values(Struct, frozen=True):
    root: object
    problem: str | None = None


class Scalar(str):
    """A value in YAML, which knows the index of its line."""

    line: int


def of_json(text: str) -> Values:
    try:
        return Values(json.loads(text.removeprefix("\ufeff").replace("\u00a0", " "), strict=False))
    except json.JSONDecodeError as error:
        return Values(None, f"its JSON is not valid (line {error.lineno}: {error.msg})")
    except (ValueError, RecursionError):
        return Values(None, "its JSON is nested too deeply, or has too long a number")


def of_front_matter(lines: list[str]) -> Values:
    """`lines` include the two that enclose it."""
    if lines[:1] == ["+++"]:
        lines = [line.replace("=", ": ", 1) for line in lines]
    return of_yaml(nesting.of_data(["", *lines[1:-1]], "yaml"))


def of_yaml(lines: list[Line]) -> Values:
    """A file with several documents gives a list of them."""
    documents: list[list[int]] = [[]]
    for index, line in enumerate(lines):
        if nesting.is_a_yaml_boundary(line.text):
            documents.append([])
        elif line.kind != "aside":
            documents[-1].append(index)
    reader = _YamlReader(lines)
    roots = [reader.read(indexes) for indexes in documents if indexes]
    return Values(roots[0] if len(roots) == 1 else roots, reader.problem)


class _YamlReader:
    def __init__(self, lines: list[Line]) -> None:
        self._lines = lines
        self.problem: str | None = None

    def read(self, indexes: list[int]) -> object:
        top: dict[str, Any] = {"": ""}
        # The values that are still being read: the depth of each one's line, what holds it, and its key or index there.
        unfinished: list[tuple[int, Any, str | int]] = [(0, top, "")]
        text_depth = None  # That of a line whose text may go on below it.
        for index in indexes:
            depth, text = self._lines[index].depth, self._lines[index].text.lstrip().replace("\u00a0", " ")
            if text_depth is not None and depth > text_depth:
                continue
            while unfinished[-1][0] >= depth:
                unfinished.pop()
            if text[:2].rstrip() == "-" or text.startswith("{"):
                entries = self._container(unfinished[-1], list, index)
                entries.append("")
                unfinished.append((depth, entries, len(entries) - 1))
                content = text.removeprefix("-").lstrip()
                if _KEY.match(content):
                    depth = nesting.depth_at(len(self._lines[index].text) - len(content))
                text = content
            if key := _KEY.match(text):
                fields, name = self._container(unfinished[-1], dict, index), _key(key[0])
                if name in fields:
                    self._complain(index, f"{name} is given twice")
                unfinished.append((depth, fields, name))
                text = text[key.end() :].lstrip()
            elif unfinished[-1][0] != depth:  # A value on a line of its own, or the end of a bracket.
                if len(unfinished) == 1 and text[0] not in "[]}":
                    self._complain(index, "expected a key or a list entry")
                continue
            _, holder, place = unfinished[-1]
            holder[place] = _value(text, index)
            text_depth = depth if holder[place] else None
        return top[""]

    def _container(self, value: tuple[int, Any, str | int], kind: type, index: int) -> Any:
        """The list or dict that the line at `index` adds to. Its first entry makes it."""
        _, holder, place = value
        if not holder[place]:
            holder[place] = kind()
        if isinstance(holder[place], kind):
            return holder[place]
        self._complain(index, "keys and list entries are mixed")
        return kind()

    def _complain(self, index: int, cause: str) -> None:
        self.problem = self.problem or f"its YAML is not valid (line {index + 1}: {cause})"


def _key(text: str) -> str:
    return text.strip().removesuffix(":").strip().strip("\"'")


def _value(text: str, index: int) -> object:
    """It is empty if it may follow on the lines below."""
    if text.startswith("{") or (text.startswith("[") and text.endswith("]")):
        parts = [part.strip() for part in re.findall(rf"(?:{_QUOTED}|[^,{{}}\[\]])++", text)]
        if "{" not in text:
            return [_scalar(part, index) for part in parts if part]
        records: list[dict[str, object]] = [{}]
        for name, _, value in (part.partition(":") for part in parts if ":" in part):
            if _key(name) in records[-1]:
                records.append({})
            records[-1][_key(name)] = _scalar(value.strip(), index)
        return records[0] if len(records) == 1 else records
    return _scalar("" if text == "[" or (text.startswith(("&", "!")) and " " not in text) else text, index)


def _scalar(text: str, index: int) -> Scalar:
    quoted = re.match(_QUOTED, text) if text.startswith(('"', "'")) else None
    found = Scalar(
        quoted[0][1:].removesuffix(text[0]) if quoted else f" {text}".expandtabs(1).partition(" #")[0].strip()
    )
    found.line = index
    return found


def objects(root: object) -> list[dict[str, object]]:
    """Every dict at any depth, each after those that it holds."""
    found, waiting = [], [root]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            found.append(value)
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
    return found[::-1]


def label(item: dict[str, object]) -> str:
    """Its id and its title, as far as it has them."""
    title = next(filter(None, map(item.get, nesting.TITLES + nesting.DESCRIPTIONS)), None)
    return " ".join(str(part) for part in (item.get("id"), title) if isinstance(part, str | int))
