"""Which lines of a document are protected, and what is left of a line once its progress marks are taken away."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from msgspec import Struct

from loopx_context.document.doc import Doc
from loopx_context.document.outline import BELOW_ALL, Outline
from loopx_context.document.rewording import FIRST_UNSPACED, words
from loopx_context.document.vocabulary import entries

if TYPE_CHECKING:
    from loopx_context.plans.entry import Protection

WHOLE = "standing rules"
# By kind of section: the ways in which its heading can end.
_ENDINGS = {
    "acceptance": (
        *("acceptance", "acceptance criteria", "acceptance tests", "acceptance checks", "acceptance scenarios"),
        *("acceptance criterion", "acceptance gates", "验收", "验收标准", "验收条件"),
    ),
    "success criteria": (
        *("success criteria", "success metrics", "success conditions", "criteria for success", "exit criteria"),
        *("success criterion", "completion criteria", "definition of done", "done when", "成功标准", "完成标准"),
    ),
    "stop conditions": (
        *("stop conditions", "stop condition", "stopping conditions", "stop rules", "stop criteria", "when to stop"),
        "停止条件",
    ),
    "constraints": ("constraints", "约束", "约束条件"),
    "non-goals": ("non goals", "non goal", "nongoals", "out of scope", "not in scope", "非目标"),
}
_WHOLE_HEADINGS = {"stop": "stop conditions", "stop and ask": "stop conditions"}
_LAST_WORDS = {ending.split()[-1] for endings in (*_ENDINGS.values(), _WHOLE_HEADINGS) for ending in endings}
_MAX_WORDS_BEFORE = 2  # As in "Hard technical constraints". More make a heading about something else.
_WORK_VERBS = {"add", "create", "drop", "fix", "implement", "remove", "run", "update", "write"}
_BOX = r"\[[ xX~/!?>-]\](?!\()|(?<![\w\]])\[\](?= )"
_PROGRESS_MARKS = {ord(mark): None for mark in (*entries("done", "open", column="symbol"), "\ufe0f") if len(mark) == 1}
# Other words, such as "skipped" or "no", may waive what a line asks for.
_PROGRESS_WORDS = entries("done", "open") | {"blocked", "cancelled", "open", "review", "ready for dev", "drafted"}


class Clause(Struct, frozen=True):
    """A line of a protected section."""

    kind: str
    subsection: str  # The gist of the heading that it lies under, if that is not the protected heading itself.
    section: str  # For the user.
    line: str
    index: int | None = None


def has_words(text: str, wanted: str) -> bool:
    """Whether `text` has these words in a row. Chinese and Japanese set no spaces around them."""
    spaced, phrase = " ".join(words(text)), " ".join(words(wanted))
    return bool(phrase) and (phrase in spaced if max(phrase) >= FIRST_UNSPACED else f" {phrase} " in f" {spaced} ")


def title(heading: str) -> str:
    return heading.strip().strip("#").replace("*", "").strip()


def without_progress(line: str) -> str:
    """A line without the state of its box, its check marks, or its status."""
    line = line if line.isascii() else line.translate(_PROGRESS_MARKS)
    line = re.sub(_BOX, "", line, count=1) if "[" in line else line
    label, colon, value = line.partition(":")
    if colon and words(label) in (["status"], ["passes"]):
        is_a_state = _is_progress(value) or words(value) in (["true"], ["false"])
        line = label if is_a_state else line
    if line.lstrip().startswith("|"):
        line = "|".join(cell.strip() for cell in line.split("|") if not _is_progress(cell))
    return " ".join(line.split())


def _is_progress(text: str) -> bool:
    return " ".join(words(text)) in _PROGRESS_WORDS


def gist(line: str) -> str:
    """What a line says. Ticking, renumbering or realigning it leaves this as it is."""
    text = re.sub(r"^(?:[-*+]|\d+[.)]|#+)(?: |$)", "", without_progress(line))
    return text if text.strip("|-:=") else ""


def kind_of(heading: str, protection: Protection) -> str | None:
    """What makes a section with this heading protected, if anything does."""
    for named in protection.headings:
        if has_words(heading, named):
            return named
    if _LAST_WORDS.isdisjoint(words(heading)):  # Most headings end here.
        return None
    for part in re.split(r"[:,/&()|]| - | and | for ", heading.casefold().replace("—", "|").replace(" \u2013 ", "|")):
        found = [word for word in words(part) if not word.isdigit()]
        if kind := _kind_of_phrase(found):
            return kind
    return None


def _kind_of_phrase(phrase: list[str]) -> str | None:
    if phrase and phrase[0] in _WORK_VERBS:
        return None  # "Add acceptance tests" is a piece of work.
    for start in range(_MAX_WORDS_BEFORE + 1):
        for kind, endings in _ENDINGS.items():
            rest = phrase[start:]
            # A name of two words is clear enough to have more after it, as in "Acceptance criteria checklist".
            if " ".join(rest) in endings or (2 < len(rest) <= 4 and " ".join(rest[:2]) in endings):
                return kind
    return _WHOLE_HEADINGS.get(" ".join(phrase))


def clauses(path: str, text: str, protection: Protection) -> list[Clause]:
    doc = Doc(text, path)
    if doc.format == "json" and not protection.whole:
        return _json_clauses(doc, protection)
    lines, levels = doc.lines, _levels(doc.outline)
    found = []
    kind = WHOLE if protection.whole else None
    level, section, subsection = 0, "", ""
    for index, line in enumerate(lines):
        if index in levels and (kind is None or levels[index] <= level):
            level, section, subsection = levels[index], title(_label(line) or line), ""
            kind = None if _is_a_longer_title(index, levels, section) else kind_of(section, protection)
        elif kind and level == BELOW_ALL and _ends_a_labelled_block(lines, index):
            kind = None
        elif kind and (index in levels or (line.endswith(":") and line[:1].isalpha())):
            subsection = gist(line)
            section = title(line) if protection.whole and index in levels else section
        if kind and gist(line):
            found.append(Clause(kind, subsection, section, line.strip(), index))
    return found


def _levels(outline: Outline) -> dict[int, int]:
    """By index. A bold label, such as Spec Kit's **Acceptance Scenarios**:, counts as the lowest heading."""
    bold = [index for index in outline.prose if outline.lines[index].startswith("**")]
    labels = {index: BELOW_ALL for index in bold if _label(outline.lines[index])}
    return dict(sorted((labels | outline.levels).items()))


def _label(line: str) -> str | None:
    label, closing, rest = line[2:].partition("**") if line.startswith("**") else ("", "", "")
    stands_alone = not rest.strip() or rest.rstrip().endswith(":")
    return label.rstrip(":") if closing and stands_alone else None


def _ends_a_labelled_block(lines: list[str], index: int) -> bool:
    """A block is the lines right below its label, and the list that follows."""
    line = lines[index]
    is_a_new_paragraph = bool(line) and not lines[index - 1].strip() and not re.match(r"\s|[-*+] |\d+[.)] |\|", line)
    return is_a_new_paragraph or re.match(r"\*\*[^*]+(?::\*\*|\*\*:)", line) is not None  # As in **Plans**: 3.


def _is_a_longer_title(index: int, levels: dict[int, int], heading: str) -> bool:
    """A plan that is called "Database constraints" is no list of constraints."""
    is_title = index == next(iter(levels)) and levels[index] == 1 and list(levels.values()).count(1) == 1 < len(levels)
    return is_title and not any(" ".join(words(heading)) in endings for endings in _ENDINGS.values())


def _json_clauses(doc: Doc, protection: Protection) -> list[Clause]:
    """A key, such as "acceptanceCriteria", stands for a heading."""
    from loopx_context.document import values  # Markdown does not need it.

    found = []
    kinds: dict[str, str | None] = {}
    for item in values.objects(doc.values.root):
        for key, value in item.items():
            if key not in kinds:
                spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key)
                kinds[key] = kind_of(key, protection) or kind_of(spaced, protection)
            if kind := kinds[key]:
                section = f"{key} of {label}" if (label := values.label(item)) else key
                listed = value if isinstance(value, list) else [value]
                found += [Clause(kind, str(item.get("id", "")), section, _json_text(each)) for each in listed]
    return found


def _json_text(value: object) -> str:
    if isinstance(value, dict):
        value = {key: each for key, each in value.items() if key not in ("passes", "status", "done")}
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
