"""The ways to bring a lost value back into a JSON text. Each changes one value, so the file keeps its layout."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from msgspec import Struct

from loopx_context.changes.losses import Fate
from loopx_context.document import values
from loopx_context.document.doc import Doc
from loopx_context.document.rewording import share_kept, terms

_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+"\s*+:\s*+)?("(?:[^"\\]|\\.)*+"|[\[\]{}]|[^\s,\[\]{}]++)', re.DOTALL)
_MAX_TRIES = 20


class _Node(Struct):
    """A value, and where it is written."""

    name: str  # What tells it from its siblings: its key; or in a list its id or title, or else all of it.
    start: int  # With its key.
    end: int
    bracket: str  # The one that opens it, if it is an object or a list.
    children: list[_Node]


class _Undoing(Struct, frozen=True):
    """`words` take the place of a piece of the new text."""

    about: str  # The keys that lead to the old value, and that value.
    start: int
    end: int
    words: str


def repairs(source: Doc, doc: Doc, fate: Fate) -> Iterator[str]:
    """Texts in which one difference from `source` is undone. Those that have the clause's words come first."""
    if doc.problem:
        return
    text, wanted = doc.text, terms(f"{fate.clause.text} {fate.clause.section}")
    if fate.now and fate.now.section != fate.clause.section:
        text = _without(text, _parsed(text), fate.now.text)
    stand_in = terms(fate.now.text) if fate.now else set()
    found = list(_differences(source.text, _parsed(source.text), text, _parsed(text), stand_in))
    found.sort(key=lambda each: share_kept(wanted, terms(each.about)), reverse=True)
    for undoing in found[:_MAX_TRIES]:
        yield text[: undoing.start] + undoing.words + text[undoing.end :]


def _parsed(text: str) -> _Node:
    holders = [_Node("", 0, 0, "", [])]
    for token in _TOKEN.finditer(text):
        if token[2] in "]}":
            node = holders.pop()
        else:
            node = _Node(token[1] or "", token.start(), 0, token[2] if token[2] in "[{" else "", [])
            holders[-1].children.append(node)
            if node.bracket:
                holders.append(node)
                continue
        node.end = token.end()
        if node.name:
            node.name = node.name.rstrip().removesuffix(":").rstrip()
        else:
            value = values.of_json(text[node.start : node.end]).root
            label = (value.get("id") or values.label(value)) if isinstance(value, dict) else None
            node.name = json.dumps(label or value, ensure_ascii=False)
    return holders[0].children[0]


def _differences(old: str, was: _Node, new: str, now: _Node, stand_in: set[str], place: str = "") -> Iterator[_Undoing]:
    """What undoes each difference between two values. `stand_in` has the words that took the lost clause's place."""
    written = old[was.start : was.end]
    if written == new[now.start : now.end]:
        return
    if not was.bracket or was.bracket != now.bracket:
        yield _Undoing(f"{place} {written}", now.start, now.end, written)
        return
    by_name, old_names = {each.name: each for each in now.children}, {each.name for each in was.children}
    fresh = [each for each in now.children if each.name not in old_names and now.bracket == "["]
    reworded = next((each for each in fresh if stand_in and stand_in <= terms(each.name)), None)
    previous = None
    for child in was.children:
        if twin := by_name.get(child.name) or reworded:
            yield from _differences(old, child, new, twin, stand_in, f"{place} {child.name}")
            previous = twin
            continue
        member, space = old[child.start : child.end], _space_before(old, child.start)
        if previous:
            start, end, words = previous.end, previous.end, f",{space}{member}"
        elif now.children:
            start = end = now.children[0].start
            words = f"{member},{_space_before(old, was.children[-1].start)}"
        else:
            start, end = len(new[: now.end - 1].rstrip()), now.end - 1
            words = space + member + _space_before(old, was.end - 1)
        yield _Undoing(f"{place} {member}", start, end, words)


def _space_before(text: str, offset: int) -> str:
    return text[len(text[:offset].rstrip()) : offset]


def _without(text: str, node: _Node, value: str) -> str:
    """`text` without the entry of a list that says `value`, and without its comma."""
    for index, child in enumerate(node.children):
        if node.bracket == "[" and child.name.strip('"') == value:
            if index:
                return text[: node.children[index - 1].end] + text[child.end :]
            return text[: child.start] + text[node.children[1].start if node.children[1:] else child.end :]
        if (shorter := _without(text, child, value)) != text:
            return shorter
    return text
