"""Telling JSON and YAML from Markdown by the text alone, since a capture's name need not be a file's."""

from __future__ import annotations

import re

_KEY = r"""(?:[^\s#>|*`"'\[{-][^:#]{0,120}|"[^"]*"|'[^']*'):(?:\s|$)"""
YAML_KEY = re.compile(_KEY)
YAML_OPEN_KEY = re.compile(_KEY + r"\s*(?:[|>&\[{]\S*\s*)?(?:#.*)?$")  # Its value is on the lines below.
YAML_RECORD = re.compile(rf"-(?:$|\s+{_KEY})")  # A list entry that has keys.
_PROGRAM_KEY = re.compile(r"[a-z0-9_.][\w.-]*:")  # Such as `due_date:`, where prose would have `Due date:`.
_NUMBERED_ITEM = re.compile(r"\d+[.)] ")
_YAML_BOUNDARY = re.compile(r"(?:---|\.\.\.)(?:\s|$)|%YAML")
_JSON_START = re.compile(r'\{\s*(?:"|$)|\[\s*(?:\{|$)')


def is_json(lines: list[str]) -> bool:
    first = next((line for line in lines if line and not line.startswith("//")), "")
    return _JSON_START.match(first.lstrip()) is not None


def is_yaml(lines: list[str]) -> bool:
    """Markdown with no prose can be valid YAML, with its headings for comments. In doubt, a text is Markdown."""
    if not _has_only_yaml_at_its_margin(lines, heading_mark="## "):
        return False
    # Those at the margin. A text that is one list has only indented keys.
    keys = list(filter(YAML_KEY.match, lines)) or list(filter(YAML_KEY.match, map(str.lstrip, lines)))
    if all(map(_PROGRAM_KEY.match, keys)):
        return bool(keys)
    # Keys that read like prose leave a doubt. Then "## Scope" is a heading, and so is "# Done" above a plain list.
    has_subheadings = any(line.startswith("## ") for line in lines)
    return not has_subheadings and _has_only_yaml_at_its_margin(lines, heading_mark="#")


def _has_only_yaml_at_its_margin(lines: list[str], heading_mark: str) -> bool:
    """Each line that is not indented must be a new key, or an entry of a list that may stand there."""
    keys: set[str] = set()
    may_be_a_list = True  # At the start, or below a key that has no value.
    follows_a_heading = False
    for line in filter(None, lines):
        if _YAML_BOUNDARY.match(line):
            keys, may_be_a_list = set(), True
        elif line.startswith("-"):
            is_a_markdown_item = not YAML_RECORD.match(line) and (follows_a_heading or not keys or line[2:3] == "[")
            if is_a_markdown_item or not may_be_a_list:
                return False
        elif key := YAML_KEY.match(line):
            if key[0] in keys or _NUMBERED_ITEM.match(line):
                return False
            keys.add(key[0])
            may_be_a_list = YAML_OPEN_KEY.match(line) is not None
        elif line[0] not in "# \t]}":
            return False
        follows_a_heading = line.startswith(heading_mark)
    return True
