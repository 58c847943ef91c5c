"""Whether a user's prompt asks for an edit to a section, as opposed to only mentioning it."""

from __future__ import annotations

import re

from loopx_context.changes.chronicle import TASK, Change
from loopx_context.document import sections
from loopx_context.document.rewording import words

_EDIT = (
    "(?:add|adjust|allow|alter|amend|append|bump|change|clarify|decrease|delete|drop|edit|extend|increase|loosen|lower"
    "|make it|modify|put|raise|relax|remove|replace|revise|reword|rewrite|set|should (?:say|read)|strike|tighten|update"
    "|weaken)"
)
_ARTICLES = "(?:(?:the|our|my|this|that|its|plan s|first|second|third|last|one|a|an|new) )*"
# What may follow a section's name. In "acceptance tests" or "the constraints table", it is the name of something else.
_NAME_ENDS = (
    "(?: (?:section|list|heading|criteria|criterion|item|line|and|as|by|for|from|in|it|of|please|so|that|the|then|to"
    rf"|with|\d\w*|{_EDIT})\b|$)"
)
_FORBIDS = rf"\b(?:not|don t|never|without|no) (?:\w+ ){{0,2}}{_EDIT}\b|\b(?:alone|unchanged|untouched|as is)\b"
_POLITE_OPENINGS = ("can you", "could you", "would you", "will you", "please")


def asks_for(prompt: str, change: Change, file_name: str) -> bool:
    """It must have a verb of editing, and the section as that verb's object or place. In doubt, it does not ask."""
    for sentence in re.split(r"(?<=[.!?;])\s|\n", prompt):
        said = " ".join(words(sentence))
        is_question = sentence.rstrip().endswith("?") and not said.startswith(_POLITE_OPENINGS)
        if is_question or re.search(_FORBIDS, said) or not re.search(rf"\b{_EDIT}\b", said):
            continue
        for name in _names(change, file_name):
            if re.search(rf"(?:^|\b(?:{_EDIT}|in|under|to|from) ){_ARTICLES}{re.escape(name)}{_NAME_ENDS}", said):
                return True
    return False


def _names(change: Change, file_name: str) -> list[str]:
    """The section's heading, also without its number or subtitle; and what makes it protected."""
    heading = change.section.rpartition(" > ")[2]
    found = [heading, *re.split(r"[:(—]| [-\u2013] |\d\. | of ", heading)]
    if change.kind == sections.WHOLE:
        found.append(file_name.rpartition(".")[0])
    elif change.kind == TASK:
        found.append(sections.gist(change.before or ""))
    else:
        found.append(change.kind)
    names = (" ".join(words(each)) for each in found)
    return [name for name in names if name and not name.isdigit()]
