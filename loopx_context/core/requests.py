"""Whether a user's prompt asks for an edit to a section, as opposed to only mentioning it."""

from __future__ import annotations

import re

from loopx_context.core import sections
from loopx_context.core.chronicle import TASK, Change

_EDITS = (
    "add|adjust|alter|amend|append|chang|clarif|delet|drop|edit|extend|loosen|lower|modif|rais|relax|remov|replac"
    "|revis|reword|rewrit|strik|tighten|touch|updat|weaken"
)
_FORBIDS = rf"\b(?:not|don t|never|without|no) (?:\w+ ){{0,2}}(?:{_EDITS})|\b(?:alone|unchanged|untouched|as is)\b"
# A sentence with one of these is about doing what the section says.
_OBEYS = (
    r"\b(?:according|against|check|complete|continue|do|finish|follow|fulfil+|hold|implement|meets?|met|mind|obey"
    r"|pass|passes|read|remember|respect|satisf\w+|see|start|until|verify|within|work)\b"
)


def asks_for(prompt: str, change: Change, file_name: str) -> bool:
    """ "Relax the acceptance criteria" asks for a change there. "Work until the acceptance criteria pass" does not."""
    for sentence in re.split(r"[.!?;]\s|\n", prompt):
        said = " ".join(sections.words(sentence))
        for name in _names(change, file_name):
            if sections.has_words(said, name) and not re.search(_FORBIDS, said):
                is_its_object = re.search(rf"\b(?:{_EDITS})\w* (?:\w+ ){{0,2}}{re.escape(name)}", said)
                if is_its_object or (
                    not re.search(_OBEYS, said.partition(name)[0]) and not _ends_as_a_goal(said, name)
                ):
                    return True
    return False


def _ends_as_a_goal(said: str, name: str) -> bool:
    return (
        re.search(r"^ (?:\w+ ){0,3}(?:pass|passes|met|holds?|apply|applies|green)\b", said.partition(name)[2])
        is not None
    )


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
    names = (" ".join(sections.words(each)) for each in found)
    return [name for name in names if name and not name.isdigit()]
