"""What a text asks for, clause by clause.

1. A line is a requirement if it stands under a heading, label, tag, column or key about acceptance, constraints and
   the like; or, anywhere, if it has a word such as "must", or opens with an id such as FR-001.
2. It is a non-goal if it stands under "Out of scope" and the like.
3. Placeholders, comments and records such as "Last updated" are neither.
4. Any other task that is open or blocked is an open task.

The words are in vocabulary.py. Most patterns are left to `re` to compile when first used, since a text needs few.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.document.line_text import DATE, MAX_CACHED_LINES, SYMBOL, gist, label_of, sentences, unmarked
from loopx_context.document.outline import BELOW_ALL, fence_marks
from loopx_context.document.rewording import FIRST_UNSPACED, words
from loopx_context.document.vocabulary import entries, phrases_in

if TYPE_CHECKING:
    from loopx_context.document.doc import Doc
    from loopx_context.document.tasks import State, Task
    from loopx_context.document.values import Scalar

REQUIREMENT, NON_GOAL, OPEN_TASK = "requirement", "non-goal", "open task"
LATER, STEPS, RECORD = "later", "steps", "record"  # What else a section can be about.
_TOPIC_BY_VOCABULARY_ROW = {
    "heading of non-goals": NON_GOAL,
    "heading of later": LATER,
    "heading of requirements": REQUIREMENT,
}
_MAX_WORDS_BEFORE = 2  # As in "Hard technical constraints". More make a heading about something else.
_OPENS_WORK = {"add", "create", "drop", "fix", "implement", "remove", "run", "update", "write", "phase", "task", "step"}
_PLAIN_PUNCTUATION = str.maketrans("—\u2013\uff08\uff09\uff1a", "||():")
_LABEL_DEPTH, _ITEM_DEPTH = BELOW_ALL, BELOW_ALL + 1  # A heading's depth is its level.

_TAG = r"<(/?)([a-z][\w-]*+)(?:\s[^<>]*+)?>"
_REQUIREMENT_ID = r"[*_`|\[ ]*+(?:N?FR|SC|REQ|AC|BR)-?(?:[A-Z]++-)?\d"
# As in "[PROJECT_NAME]", "[Describe the user]" or "{{name}}". A link is none.
_PLACEHOLDER = r"\[(?:[A-Z\d]++_\w++\]|NEEDS CLARIFICATION|[A-Za-z]++,? [^\]\[:]{3,200}+\](?![(\[]))|\{\{|\bTBD\b"
_NOTHING = r"(?i)\W*+(?:(?:none|nothing)(?: yet| so far)?|n/a|todo|to be \w++(?: \w++){0,3})\W*+$"
_REFERENCES = r"(?i)requirements\W++(?:[a-z]++-)?\d[\w.]*+(?: total| mapped|,|\W*+$)"  # "Requirements: 1.2, 3.1"


class Clause(Struct, frozen=True, omit_defaults=True):
    """One list item, table row, sentence of a paragraph, line of a command, or value in JSON or YAML."""

    text: str  # As written, with its bullet and box, on one line.
    section: str  # For the user: the heading, label, tag or key that it stands under.
    kind: str  # REQUIREMENT, NON_GOAL or OPEN_TASK; empty if unprotected. Any other value counts as a requirement.
    first_line: int | None = None  # From 0. None where unknown.
    last_line: int | None = None

    @property
    def key(self) -> str:
        """The same for clauses with the same section and words, whatever their marks, numbering or wrapping."""
        return f"{gist(self.section)}\n{gist(self.text)}"


def clauses(doc: Doc, headings: tuple[str, ...] = ()) -> list[Clause]:
    """A text's requirements, non-goals and open tasks. `headings` name the user's further sections of requirements."""
    return [line for line, _ in statements(doc, headings) if line.kind]


def required(doc: Doc, headings: tuple[str, ...] = ()) -> list[Clause]:
    """A text's requirements and non-goals. This is quicker than `clauses`, since it reads no tasks."""
    return [line for line in _read(doc, headings) if line.kind in (REQUIREMENT, NON_GOAL)]


@lru_cache(maxsize=2)
def statements(doc: Doc, headings: tuple[str, ...] = ()) -> list[tuple[Clause, State | None]]:
    """Every statement of a text, protected or not, each with its state if it is a task."""
    is_markdown = doc.format == "markdown"
    by_text = {task.text: task for task in doc.tasks}
    by_line: dict[int | None, Task] = {task.line: task for task in doc.tasks if is_markdown and task.line is not None}
    found: list[tuple[Clause, State | None]] = []
    for line in _read(doc, headings):
        task = by_line.pop(line.first_line, None)
        if not is_markdown or line.text.startswith(("#", "**")):  # Its status is on another line.
            task = task or by_text.get(line.text)
        state = task.state if task else "open" if line.kind == STEPS else None
        # Other lists with no boxes, such as "Next steps", are often an agent's notes, which it rewrites as it goes.
        is_open = state in ("open", "blocked") and (line.kind == STEPS or not (task and task.is_inferred))
        if line.kind not in (REQUIREMENT, NON_GOAL):
            kind = OPEN_TASK if is_open and not (_is_a_record(line.text) or _is_a_placeholder(line.text)) else ""
            line = replace(line, kind=kind)
        found.append((line, state))
    return found


# What a section is about


def title(heading: str) -> str:
    return heading.strip().strip("#").replace("*", "").strip()


def has_words(text: str, wanted: str) -> bool:
    """Whether `text` has these words in a row. Chinese and Japanese set no spaces around them."""
    spaced, phrase = " ".join(words(text)), " ".join(words(wanted))
    return bool(phrase) and (phrase in spaced if max(phrase) >= FIRST_UNSPACED else f" {phrase} " in f" {spaced} ")


@lru_cache(maxsize=1024)
def topic_of(name: str, headings: tuple[str, ...] = ()) -> str:
    """The topic, such as REQUIREMENT, that a heading, label, tag, column or key names. Empty if it names none."""
    spaced = name if " " in name else re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    if any(has_words(name, named) or has_words(spaced, named) for named in headings):
        return REQUIREMENT
    said = [word for word in words(spaced) if not word.isdigit()]
    if " ".join(said) in entries("record", "status", "maybe a status"):
        return RECORD
    if " ".join(said) in entries("heading of steps"):
        return STEPS
    # "Phase 3: Validation" and "Add acceptance tests" are pieces of work, but "Phase 3 exit criteria" is not.
    is_work = bool(said) and said[0] in _OPENS_WORK and said[-1] not in ("criteria", "acceptance")
    parts = re.split(r"[:,/&()|]| - | and | for ", spaced.casefold().translate(_PLAIN_PUNCTUATION))
    topics = {_topic_of_phrase(part, 0 if is_work else _MAX_WORDS_BEFORE) for part in parts}
    # Under "Goals / Non-goals", labels tell them apart.
    ranking = (LATER, NON_GOAL) if is_work else (LATER, REQUIREMENT, NON_GOAL)
    return next((topic for topic in ranking if topic in topics), "")


def _topic_of_phrase(phrase: str, max_words_before: int) -> str:
    said = [word for word in words(phrase) if not word.isdigit() and word not in ("work", "items", "checklist")]
    endings = {" ".join(said[start:]) for start in range(max_words_before + 1)}
    if said and said[-1] >= FIRST_UNSPACED:
        endings |= {said[-1][start:] for start in range(2 * max_words_before + 1)}
    return next((topic for row, topic in _TOPIC_BY_VOCABULARY_ROW.items() if not endings.isdisjoint(entries(row))), "")


class _Section(Struct, frozen=True):
    name: str = ""
    topic: str = ""
    depth: int = 0

    def enter(self, name: str, topic: str, depth: int = 0) -> _Section:
        """A section inside this one. What is out of scope or for later stays so, and goes by that name."""
        if self.topic in (NON_GOAL, LATER):
            return replace(self, depth=depth)
        is_still_required = self.topic == REQUIREMENT and topic in ("", STEPS)
        return _Section(name, REQUIREMENT if is_still_required else topic, depth)

    def clause(self, text: str, first: int | None = None, last: int | None = None) -> Clause:
        return Clause(text, self.name, _kind_of(text, self.topic), first, last)


@lru_cache(maxsize=MAX_CACHED_LINES)
def _kind_of(text: str, topic: str) -> str:
    """The kind of a line in a section about `topic`. STEPS for a numbered step, which `statements` makes a task."""
    kind = topic if topic in (REQUIREMENT, NON_GOAL) else REQUIREMENT if _is_required_anywhere(text) else ""
    if kind:
        return "" if _is_a_placeholder(text) or _is_a_record(text) else kind
    return STEPS if topic == STEPS and text[:1].isdigit() else ""


def _is_required_anywhere(text: str) -> bool:
    """Whether a line is a requirement wherever it stands: by a word such as "must", an id, or a label within it."""
    if phrases_in(text, "must"):
        return True
    # Each `in` below is only a quick test that spares most lines the pattern after it.
    if ("o not " in text or "on't " in text) and re.search(r"Do not |Don't |[;:] do not ", text):
        return True
    if ("R" in text[:20] or "C" in text[:20]) and re.match(_REQUIREMENT_ID, unmarked(text)):
        return True
    labels = re.findall(r"(?:[.;—-] |\()\**+(\w++(?: \w++)?)\**+: ?\D", text) if ": " in text else []
    return any(topic_of(label) == REQUIREMENT for label in labels)


def _is_a_placeholder(text: str) -> bool:
    said = words(text := unmarked(text))
    if (
        not said
        or " ".join(said[:3]) in entries("nothing")
        or (said[0] in ("none", "nothing", "todo", "to") and re.match(_NOTHING, text))
    ):
        return True
    return ("[" in text or "{{" in text or "TBD" in text) and bool(
        re.search(_PLACEHOLDER, re.sub(r"`[^`]*+`", "", text))
    )


def _is_a_record(text: str) -> bool:
    """Whether a line is a field such as "Status: done", a footer with a date, or a reference to requirements."""
    content = unmarked(text)
    label, marks = label_of(content)[0], text.removesuffix(content)
    if not label or "]" in marks or phrases_in(text, "must"):
        return False
    is_a_footer = not marks and "20" in text and re.search(DATE, text)
    return topic_of(label) == RECORD or bool(is_a_footer or ("equirements" in label and re.search(_REFERENCES, text)))


@lru_cache(maxsize=2)
def _read(doc: Doc, headings: tuple[str, ...]) -> list[Clause]:
    """Every statement of a text. The kind of one that is no requirement or non-goal is empty, or STEPS."""
    has_data = doc.format != "markdown" or doc.outline.body_start
    found = list(_read_data(doc, headings)) if has_data else []
    return found + list(_read_markdown(doc, headings)) if doc.format == "markdown" else found


# Markdown


class _Block(Struct):
    form: str  # "heading", "label" (on a line of its own), "item", "paragraph", "row", "code" or "tag".
    first: int
    indent: int
    lines: list[str]


def _blocks(doc: Doc) -> list[_Block]:
    """The lines outside comments, with those that are only wrapped put together."""
    outline, lines = doc.outline, doc.lines
    code = [index for fence in outline.fences for index in fence if not fence_marks(lines[index])]
    forms = {index: "row" for table in outline.tables for index in table}
    forms |= dict.fromkeys(code, "code") | dict.fromkeys(outline.levels, "heading")
    blocks = [_Block("heading", -2, 0, [""])]  # A dummy, so that each real block has one before it.
    for index in sorted({*outline.visible, *code}):
        line, last = lines[index].expandtabs(4), blocks[-1]
        text = line.lstrip(" >")
        if not text.strip("-=*_|: "):
            continue
        form = forms.get(index) or _form_of(text)
        if form == "paragraph":
            # A wrapped line may happen to open with "word:". Among other such fields, it is one.
            may_have_a_label = not text[0].islower() or (
                last.lines[0][:1].islower() and label_of(last.lines[0][:80])[0]
            )
            label, rest = label_of(text) if may_have_a_label else ("", "")
            may_go_on = last.form in ("item", "paragraph") or (last.form == "tag" and last.lines[-1][-1] != ">")
            if not label and may_go_on and last.first + len(last.lines) == index:
                last.lines.append(text)
                continue
            if line.startswith("    ") and (
                last.form == "code" or (last.form in ("heading", "paragraph") and not last.indent)
            ):
                form = "code"
            elif (label and not rest) or (text.isupper() and text.replace(" ", "").isalpha()):
                form = "label"
        blocks.append(_Block(form, index, len(line) - len(text), [text]))
    return blocks


def _form_of(text: str) -> str:
    if unmarked(text) != text or (not text[0].isascii() and re.match(SYMBOL, text)):
        return "item"
    return "tag" if text[0] == "<" and re.match(_TAG, text) else "paragraph"


def _read_markdown(doc: Doc, headings: tuple[str, ...]) -> Iterator[Clause]:
    levels, header_rows = doc.outline.levels, {table.start for table in doc.outline.tables}
    has_one_title = list(levels.values()).count(1) == 1
    sections = [_Section()]  # Those that the block stands in, from the outermost.
    tags: dict[str, list[_Section]] = {}  # Each open tag, with the sections that go on after its end.
    topic_of_table = ""
    for previous, block in pairwise(_blocks(doc)):
        text, span = " ".join(block.lines), (block.first, block.first + len(block.lines) - 1)
        if block.form == "tag" and (tag := re.match(_TAG, text)):
            name, is_an_end = tag[2], bool(tag[1])
            if not is_an_end:
                tags[name] = sections
                sections = [sections[-1].enter(name, REQUIREMENT if name == "done" else topic_of(name, headings))]
            if inside := text[tag.end() :].removesuffix(f"</{name}>").strip():
                yield sections[-1].clause(inside, *span)
            if is_an_end or text.endswith((f"</{name}>", "/>")):
                sections = tags.pop(name, sections)
            continue

        # A label holds the list, or the one paragraph, that follows it. An item holds what is indented under it.
        opens_a_part = block.form == "label" or (block.form == "paragraph" and previous.form != "label")
        depth = levels.get(block.first) or (
            _LABEL_DEPTH if opens_a_part and not block.indent else _ITEM_DEPTH + block.indent
        )
        # A plan that is called "Requirements" has other sections too, so its title holds no heading.
        while sections[-1].depth >= depth or (has_one_title and sections[-1].depth == 1 and depth < BELOW_ALL):
            sections.pop()
        section = sections[-1]

        if block.form in ("heading", "label"):
            name = title(text).strip("_:\uff1a")
            topic = topic_of(name, headings)
            yield Clause(text, section.name, "" if topic else _kind_of(text, ""), *span)
            if block.form == "heading" or topic:
                sections.append(section.enter(_name_within(section, name), topic, depth))
        elif block.first in header_rows:  # A later column, such as "Acceptance", makes a requirement of each row.
            topics = [topic_of(cell.strip(), headings) for cell in text.split("|")[2:]]
            topic_of_table = REQUIREMENT if REQUIREMENT in topics else ""
        elif block.form == "row":
            yield section.enter(section.name, topic_of_table).clause(text, *span)
        elif block.form == "code":
            is_a_command = section.topic == REQUIREMENT and not text.startswith(("#", "//")) and words(text)
            yield Clause(text, section.name, REQUIREMENT if is_a_command else "", *span)
        else:
            label, rest = label_of(unmarked(text))
            if label and (topic := topic_of(label, headings)) and topic != STEPS:
                section = section.enter(_name_within(section, label), topic, depth)
                if block.form == "item" or text.endswith(":"):
                    sections.append(section)
                if not rest and "]" not in text:
                    continue
            yield from [section.clause(text, *span)] if block.form == "item" else _sentences_of(block, section)


def _name_within(parent: _Section, name: str) -> str:
    """A name such as "Acceptance of Story 2", since each of several numbered sections has its own."""
    is_numbered = parent.depth > 1 and any(map(str.isdigit, parent.name)) and len(parent.name) < 100
    return f"{name} of {parent.name}" if is_numbered and topic_of(name) == REQUIREMENT else name


def _sentences_of(paragraph: _Block, section: _Section) -> Iterator[Clause]:
    text, end = " ".join(paragraph.lines), 0
    line_ends = list(accumulate(len(line) + 1 for line in paragraph.lines))
    for sentence in sentences(text):
        start = text.index(sentence, end)
        end = start + len(sentence)
        first, last = (paragraph.first + bisect_right(line_ends, offset) for offset in (start, end - 1))
        yield section.clause(sentence.strip(), first, last)


# JSON and YAML


def _read_data(doc: Doc, headings: tuple[str, ...]) -> Iterator[Clause]:
    """A key stands for a heading, and an object's id and title for a line of its own."""
    from loopx_context.document import values  # Most Markdown does not need it.

    root = doc.values.root
    waiting: list[tuple[object, str, _Section]] = [(root, "", _Section())]  # Each value with its key, if that matters.
    while waiting:
        value, key, section = waiting.pop()
        if isinstance(value, list):
            waiting += [(each, "", section) for each in reversed(value)]
        elif isinstance(value, dict):
            if label := values.label(value):
                yield Clause(label, section.name, "")
            of_owner = f" of {str(value.get('id') or label)[:100]}" if label and value is not root else ""
            for name, each in reversed(value.items()):
                topic = topic_of(name, headings)
                if not topic and section.topic in (REQUIREMENT, NON_GOAL):
                    waiting.append((each, name, section))
                else:
                    waiting.append(
                        (each, "", section.enter(name if topic in (NON_GOAL, LATER) else name + of_owner, topic))
                    )
        elif value is not None:
            text, first, last = str(value).lower() if isinstance(value, bool) else str(value), None, None
            if isinstance(value, values.Scalar):
                first, last = value.line, _last_line_of_value(doc.lines, value)
                text = " ".join([re.sub(r"^[|>][+-]?$", "", text), *doc.lines[first + 1 : last + 1]])
            yield section.clause(" ".join((f"{key}: {text}" if key else text).split()), first, last)


def _last_line_of_value(lines: list[str], value: Scalar) -> int:
    """In YAML, a value goes on while lines are indented further than its key or dash."""
    line, last = lines[value.line], value.line
    if not value or not line.endswith(value):
        return last
    margin = len(line) - len(line.lstrip(" -" if line.removesuffix(value).rstrip(" \"'").endswith(":") else " "))
    for index in range(value.line + 1, len(lines)):
        if lines[index][: margin + 1].strip():
            break
        if lines[index] and not lines[index].lstrip().startswith("#"):
            last = index
    return last
