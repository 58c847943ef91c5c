"""What a text asks for, clause by clause, and what a line says apart from its progress.

1. A line is a requirement if it stands under a heading, label, tag, column or key about acceptance, constraints and
   the like; or, anywhere, if it has a word such as "must", or opens with an id such as FR-001.
2. It is a non-goal if it stands under "Out of scope" and the like.
3. Placeholders, comments and records such as "Last updated" are neither.
4. What is left of the open and blocked tasks are open tasks.

The words are in vocabulary.py. Patterns are left to `re` to compile when first used, since most texts need few.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.document.outline import BELOW_ALL, fence_marks
from loopx_context.document.rewording import FIRST_UNSPACED, tokens, words
from loopx_context.document.vocabulary import entries, phrases_in

if TYPE_CHECKING:
    from loopx_context.document.doc import Doc
    from loopx_context.document.tasks import State

REQUIREMENT, NON_GOAL, OPEN_TASK = "requirement", "non-goal", "open task"
LATER, STEPS, RECORD = "later", "steps", "record"  # What else a section can be about.
_TOPICS = {
    "heading of non-goals": NON_GOAL,
    "heading of later": LATER,
    "heading of requirements": REQUIREMENT,
}
_MAX_WORDS_BEFORE = 2  # As in "Hard technical constraints". More make a heading about something else.
_WORK = {"add", "create", "drop", "fix", "implement", "remove", "run", "update", "write", "phase", "task", "step"}
_TAG_DEPTH, _LABEL_DEPTH, _ITEM_DEPTH = BELOW_ALL, BELOW_ALL + 1, BELOW_ALL + 2  # A heading's depth is its level.

_BULLET = r"(?:[-*+•]|\d++(?:\.\d++)*+[.)]|\d++(?:\.\d++)++(?= [A-Z\[*])|[a-z]\)|#++)(?:\s++|(?=\[)|$)"
_BOX = r"\[[^\]\d]?\](?!\()\*?"
_MARKS = rf"[>\s]*+(?:{_BULLET})*+(?:{_BOX})?\s*+"
_LABEL = r"[*_]*+([^\W\d][\w /&'()-]{0,40}+)(?:[*_]*+[:\uff1a][*_]*+|\*\*[^:.]{0,40}+:|\*\*$)\s*+"
_TAG = r"<(/?)([a-z][\w-]*+)(?:\s[^<>]*+)?>"
_ID = r"[*_`|\[ ]*+(?:N?FR|SC|REQ|AC|BR)-?(?:[A-Z]++-)?\d"
_DATE = r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:[\d:.]++Z?)?|\d\d\.\d\d\.\d{4}"
_SYMBOL = r"[\u231a-\u23ff\u25a0-\u2bff\U0001f300-\U0001faff]"
_PLACEHOLDER = r"\[(?:[A-Z\d]++_\w++\]|NEEDS CLARIFICATION|[A-Za-z]++,? [^\]\[:]{3,200}+\](?![(\[]))|\{\{|\bTBD\b"
_NOTHING = r"(?i)\W*+(?:none|nothing|n/a|todo|to be \w++)\b(?: \w++){0,3}\W*+$"


class Clause(Struct, frozen=True, omit_defaults=True):
    """One list item, table row, sentence of a paragraph, line of a command, or value in JSON or YAML."""

    text: str  # As written, with its bullet and box, on one line.
    section: str  # For the user: the heading, label, tag or key that it stands under.
    kind: str  # REQUIREMENT, NON_GOAL or OPEN_TASK; empty for a line that is no clause. Any other is a requirement.
    first_line: int | None = None  # From 0. None where unknown.
    last_line: int | None = None

    @property
    def key(self) -> str:
        """The same for clauses with the same section and words, whatever their marks, numbering or wrapping."""
        return f"{_gist_of_section(self.section)}\n{gist(self.text)}"


def clauses(doc: Doc, headings: tuple[str, ...] = (), *, with_tasks: bool = True) -> list[Clause]:
    """Its requirements, non-goals and open tasks. `headings` are the user's words for more sections of requirements."""
    found = [line for line, _ in statements(doc, headings)] if with_tasks else _read(doc, headings)
    return [line for line in found if line.kind in (REQUIREMENT, NON_GOAL, OPEN_TASK)]


def statements(doc: Doc, headings: tuple[str, ...] = ()) -> list[tuple[Clause, State | None]]:
    """All that a text says, also what is no clause, each with its state if it is a task."""
    by_text = {task.text: task for task in doc.tasks}  # A heading's or a title's status is on another line.
    by_line = {task.line: task for task in doc.tasks if task.line is not None and doc.format == "markdown"}
    found: list[tuple[Clause, State | None]] = []
    for line in _read(doc, headings):
        task = by_line.pop(line.first_line, None) if line.first_line is not None else None
        if doc.format != "markdown" or line.text.startswith(("#", "**")):
            task = task or by_text.get(line.text)
        # A list with no boxes, such as "Next steps", is often an agent's notes, which it rewrites as it goes.
        is_open = not (task and task.is_done) and (line.kind == STEPS or (task is not None and not task.is_inferred))
        if line.kind not in (REQUIREMENT, NON_GOAL):
            line = replace(line, kind=OPEN_TASK if is_open and not _is_a_record(line.text) else "")
        found.append((line, task.state if task else "open" if is_open else None))
    return found


# What a line says


def gist(text: str) -> str:
    """The words of a line, without marks, statuses, dates and numbering."""
    return " ".join(tokens(bare(text)))


def bare(text: str) -> str:
    """A line without its marks, statuses, dates and numbering. It keeps its case and punctuation."""
    text = _unmarked(text)
    if "<!--" in text:
        text = re.sub(r"<!--.*?(?:-->|$)", " ", text)
    text = re.sub(_DATE, " ", text) if "20" in text else text
    if text.startswith("|"):
        return " | ".join(cell for cell in text.split("|") if not (_is_a_status(cell) or cell.strip().isdigit()))
    # A status that is set off takes the rest of the line with it, as its reason or evidence.
    for mark in re.finditer(r"[(\[—\u2013\uff08✅✓✔❌]| --? |(?i:status)\W{0,2}:", text):
        if mark.start() > 2 and _is_a_status(text[mark.end() : mark.end() + 40]):
            return text[: mark.start()]
    return text


def _unmarked(text: str) -> str:
    return re.sub(_MARKS, "", text, count=1)


def _is_a_status(text: str) -> bool:
    """Whether a text opens with a status that stands by itself, as in "✅ Done (42 passed)"."""
    first = re.split(r"[()\[\]:;,.—\uff08\uff09]| - ", text, maxsplit=1)[0]
    return " ".join(words(first)) in entries("done", "open", "blocked")


def sentences(text: str) -> list[str]:
    """Those of a text on one line."""
    return [each for each in re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) (?=[^a-z(])|(?<=\u3002) ?", text) if each]


def without_progress(line: str) -> str:
    """A line as written, but without the state of its box, its check marks, or its status."""
    line = line if line.isascii() else re.sub(f"{_SYMBOL}\ufe0f?", "", line)
    line = re.sub(_BOX, "", line, count=1) if "[" in line else line
    states = entries("done", "open", "blocked", "cancelled", "open, as a status") | {"true"}
    label, colon, value = line.partition(":")
    if colon and words(label) in (["status"], ["passes"]) and " ".join(words(value)) in states:
        line = label
    if line.lstrip().startswith("|"):
        line = "|".join(cell.strip() for cell in line.split("|") if " ".join(words(cell)) not in states)
    return " ".join(line.split())


# What a section is about


def title(heading: str) -> str:
    return heading.strip().strip("#").replace("*", "").strip()


def has_words(text: str, wanted: str) -> bool:
    """Whether `text` has these words in a row. Chinese and Japanese set no spaces around them."""
    spaced, phrase = " ".join(words(text)), " ".join(words(wanted))
    return bool(phrase) and (phrase in spaced if max(phrase) >= FIRST_UNSPACED else f" {phrase} " in f" {spaced} ")


_gist_of_section = lru_cache(maxsize=256)(gist)


@lru_cache(maxsize=1024)
def topic_of(name: str, headings: tuple[str, ...] = ()) -> str:
    """What a heading, label, tag, column or key with this name stands over. Empty if it does not say."""
    spaced = name if " " in name else re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    if any(has_words(name, named) or has_words(spaced, named) for named in headings):
        return REQUIREMENT
    said = [word for word in words(spaced) if not word.isdigit()]
    if " ".join(said) in entries("record", "status", "maybe a status"):
        return RECORD
    if " ".join(said) in entries("heading of steps"):
        return STEPS
    # "Phase 3: Validation" and "Add acceptance tests" are pieces of work, but "Phase 3 exit criteria" is not.
    is_work = bool(said) and said[0] in _WORK and said[-1] not in ("criteria", "acceptance")
    endings = set()
    for part in re.split(r"[:,/&()|—\u2013\uff08\uff1a]| - | and | for ", spaced.casefold()):
        said = [word for word in words(part) if not word.isdigit() and word not in ("work", "items", "checklist")]
        endings |= {" ".join(said[start:]) for start in range(1 if is_work else _MAX_WORDS_BEFORE + 1)}
        if said and said[-1] >= FIRST_UNSPACED:
            endings |= {said[-1][start:] for start in range(_MAX_WORDS_BEFORE + 2)}
    topic = next((topic for row, topic in _TOPICS.items() if not endings.isdisjoint(entries(row))), "")
    return "" if is_work and topic == REQUIREMENT else topic


class _Section(Struct, frozen=True):
    name: str = ""
    topic: str = ""
    depth: int = 0

    def enter(self, name: str, topic: str, depth: int = 0) -> _Section:
        """A section inside this one. What is out of scope or for later stays so, and goes by that name."""
        if self.topic in (NON_GOAL, LATER):
            return replace(self, depth=depth)
        return _Section(name, topic or (REQUIREMENT if self.topic == REQUIREMENT else ""), depth)

    def clause(self, text: str, first: int | None = None, last: int | None = None) -> Clause:
        """A line in this section. Its kind is STEPS if it is a numbered step, which `statements` settles."""
        kind = self.topic if self.topic in (REQUIREMENT, NON_GOAL) else ""
        if not kind and (phrases_in(text, "must") or _opens_with_an_id(text)):
            kind = REQUIREMENT
        if kind and (_is_a_placeholder(text) or _is_a_record(text)):
            kind = ""
        is_a_step = self.topic == STEPS and text[:1].isdigit()
        return Clause(text, self.name, kind or (STEPS if is_a_step else ""), first, last)


def _opens_with_an_id(text: str) -> bool:
    return ("R" in text[:20] or "C" in text[:20]) and re.match(_MARKS + _ID, text) is not None


def _is_a_placeholder(text: str) -> bool:
    text = re.sub(r"`[^`]*+`", "code", _unmarked(text))
    said = " ".join(words(text))
    return not said or said in entries("nothing") or bool(re.search(_PLACEHOLDER, text) or re.match(_NOTHING, text))


def _is_a_record(text: str) -> bool:
    """Whether a line is a field such as "Status: done" or "Last updated: today"."""
    label = re.match(_MARKS + _LABEL, text)
    return label is not None and topic_of(label[1]) == RECORD and not phrases_in(text, "must")


def _read(doc: Doc, headings: tuple[str, ...]) -> list[Clause]:
    if doc.format != "markdown":
        return list(_read_broken_data(doc, headings) if doc.problem else _read_data(doc, headings))
    front_matter = _read_data(doc, headings) if doc.outline.body_start else ()
    return [*front_matter, *_read_markdown(doc, headings)]


# Markdown


class _Block(Struct):
    form: str  # "heading", "item", "paragraph", "row", "code" or "tag".
    first: int
    indent: int
    lines: list[str]


def _blocks(doc: Doc) -> list[_Block]:
    """The lines outside comments, with those that are only wrapped put together."""
    outline, lines = doc.outline, doc.lines
    forms = {index: "code" for fence in outline.fences for index in fence if not fence_marks(lines[index])}
    forms |= {index: "row" for table in outline.tables for index in table} | dict.fromkeys(outline.levels, "heading")
    is_an_item, is_a_label = re.compile(f"{_BULLET}|{_BOX}").match, re.compile(_LABEL).match
    blocks = [_Block("tag", -2, 0, [""])]
    for index in sorted({*outline.visible, *(index for index, form in forms.items() if form == "code")}):
        line, last = lines[index].expandtabs(4), blocks[-1]
        text = line.lstrip(" >")
        if not text.strip("-=*_|: "):
            continue
        indent = len(line) - len(text)
        is_tagged = text[0] == "<" and re.match(_TAG, text)
        form = forms.get(index) or ("item" if is_an_item(text) else "tag" if is_tagged else "paragraph")
        if form == "paragraph" and last.form in ("item", "paragraph") and last.first + len(last.lines) == index:
            follows_a_label = len(last.lines) == 1 and is_a_label(f"{last.lines[0]}:" * last.lines[0].isupper())
            if not (follows_a_label or (not text[0].islower() and is_a_label(text))):
                last.lines.append(text)
                continue
        is_code = form == "paragraph" and line.startswith("    ") and last.form != "item" and last.form != "tag"
        blocks.append(_Block("code" if is_code else form, index, indent, [text]))
    return blocks[1:]


def _read_markdown(doc: Doc, headings: tuple[str, ...]) -> Iterator[Clause]:
    levels, headers = doc.outline.levels, {table.start for table in doc.outline.tables}
    has_one_title = list(levels.values()).count(1) == 1
    sections, tags, columns = [_Section()], [], ""
    for block in _blocks(doc):
        text, last = " ".join(block.lines), block.first + len(block.lines) - 1
        if block.form == "tag" and (tag := re.match(_TAG, text)):
            # A tag holds all up to its end, headings too, so each has a stack of sections of its own.
            name, text = tag[2], text[tag.end() :]
            if not tag[1]:
                tags.append((name, sections))
                sections = [sections[-1].enter(name, REQUIREMENT if name == "done" else topic_of(name, headings))]
            if inside := text.removesuffix(f"</{name}>").strip():
                yield sections[-1].clause(inside, block.first, last)
            if tags and tags[-1][0] == name and (tag[1] or text.endswith((f"</{name}>", "/>"))):
                sections = tags.pop()[1]
            continue
        label = re.match(_MARKS + _LABEL, f"{text}:" if text.isupper() else text) if block.form != "code" else None
        depth = levels.get(block.first) or _ITEM_DEPTH + block.indent
        follows_a_label = sections[-1].depth == _LABEL_DEPTH and not label and sections[-1].name == columns
        if block.form == "paragraph" and not block.indent and not follows_a_label:
            depth = _LABEL_DEPTH
        # A plan that is called "Requirements" has other sections too.
        while sections[-1].depth >= depth or (has_one_title and sections[-1].depth == 1 and depth < BELOW_ALL):
            sections.pop()
        section = sections[-1]
        if block.form != "row":
            columns = ""
        if block.form == "heading":
            name = title(text)
            yield replace(section, topic=section.topic if section.topic == LATER else "").clause(
                text, block.first, last
            )
            sections.append(section.enter(_within(name, section, headings), topic_of(name, headings), depth))
        elif block.first in headers:
            is_protected = any(topic_of(cell.strip(), headings) == REQUIREMENT for cell in text.split("|")[2:])
            columns = REQUIREMENT if is_protected else ""
        elif block.form == "row":
            yield section.enter(section.name, columns).clause(text, block.first, last)
        elif block.form == "code":
            is_protected = section.topic == REQUIREMENT and not text.startswith(("#", "//")) and bool(words(text))
            yield Clause(text, section.name, REQUIREMENT if is_protected else "", block.first, last)
        else:
            if label and (topic := topic_of(label[1], headings)) and (topic != RECORD or label.end() >= len(text)):
                section = section.enter(_within(label[1].strip(), section, headings), topic, depth)
                sections.append(section)
            if label and label.end() >= len(text) and topic:
                columns = section.name
            elif block.form == "item":
                yield section.clause(text, block.first, last)
            else:
                yield from _sentences_of(block, section)


def _within(name: str, parent: _Section, headings: tuple[str, ...]) -> str:
    """A name such as "Acceptance of Story 2", where each of several numbered sections has its own."""
    is_numbered = parent.depth > 1 and any(map(str.isdigit, parent.name)) and " of " not in parent.name
    return f"{name} of {parent.name}" if is_numbered and topic_of(name, headings) == REQUIREMENT else name


def _sentences_of(paragraph: _Block, section: _Section) -> Iterator[Clause]:
    text = " ".join(paragraph.lines)
    line, line_end, start = 0, len(paragraph.lines[0]), 0
    for sentence in sentences(text):
        start = text.index(sentence, start)
        span = []
        for offset in (start, start + len(sentence) - 1):
            while offset > line_end:
                line += 1
                line_end += 1 + len(paragraph.lines[line])
            span.append(paragraph.first + line)
        start += len(sentence)
        yield section.clause(sentence, *span)


# JSON and YAML


def _read_data(doc: Doc, headings: tuple[str, ...]) -> Iterator[Clause]:
    """A key stands for a heading, and an object's id and title for a line of its own."""
    from loopx_context.document import values  # Most Markdown does not need it.

    waiting: list[tuple[object, str, _Section]] = [(doc.values.root, "", _Section())]  # With the key, if it matters.
    while waiting:
        value, key, section = waiting.pop()
        if isinstance(value, list):
            waiting += [(each, key, section) for each in reversed(value)]
        elif isinstance(value, dict):
            if label := values.label(value):
                yield Clause(label, section.name, "")
            owner = "" if value is doc.values.root else str(value.get("id") or label)
            for name, each in reversed(value.items()):
                topic = topic_of(name, headings)
                if not topic and section.topic in (REQUIREMENT, NON_GOAL):
                    waiting.append((each, "" if isinstance(each, list) else name, section))
                elif topic != RECORD or isinstance(each, list | dict):
                    inner = section.enter(
                        f"{name} of {owner}" if owner and topic not in (NON_GOAL, LATER) else name, topic
                    )
                    waiting.append((each, "" if topic or isinstance(each, list) else name, inner))
        elif value is not None:
            text, first, last = str(value), None, None
            if isinstance(value, values.Scalar):
                first, last = value.line, _end_of_scalar(doc.lines, value.line)
                text = " ".join(
                    [
                        text.lstrip("|>+-") if len(text) < 3 < 4 * (last - first) else text,
                        *doc.lines[first + 1 : last + 1],
                    ]
                )
            text = " ".join((text.lower() if isinstance(value, bool) else text).split())
            is_named = key and (section.topic in (REQUIREMENT, NON_GOAL) or " " not in text)
            yield section.clause(f"{key}: {text}" if is_named else text, first, last)


def _end_of_scalar(lines: list[str], first: int) -> int:
    """The last line of a value in YAML: it goes on while lines are indented further than its key or dash."""
    margin = len(lines[first]) - len(lines[first].lstrip(" -" if ": " in lines[first] else " "))
    last = first
    for index in range(first + 1, len(lines)):
        if lines[index][: margin + 1].strip():
            break
        last = index if lines[index] and not lines[index].lstrip().startswith("#") else last
    return last


def _read_broken_data(doc: Doc, headings: tuple[str, ...]) -> Iterator[Clause]:
    """The lines of JSON or YAML that cannot be parsed. Nothing is known of what they stand under."""
    for index, line in enumerate(doc.lines):
        if not line.lstrip().startswith("#"):
            yield Clause(re.sub(r"\\[nt]", " ", line.strip()), "", "", index, index)
