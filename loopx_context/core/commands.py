"""What a shell command can have done, judged from its text. It errs towards "can write"."""

from __future__ import annotations

import re

_STEP_END = re.compile(r"[;|\n]|&&|(?<![>&])&(?!>)|\$\(")
_REDIRECTION = re.compile(r">(?!>|\s*/dev/null|&)")
_ONLY_READS = re.compile(
    r"\s*(?:(?:do|then|else|if|while|until|!)\s+)*"
    r"(?:(?:cat|cd|cut|diff|done|echo|fi|grep|head|jq|less|ls|nl|printf|pwd|rg|sleep|stat|tail|test|tree|true|wc|\[)"
    r"|git (?:diff|grep|log|ls-files|show|status)|sed(?!.*\s(?:-\w*i|--in-place))|find(?!.*\s-(?:exec|delete)))(?:\s|$)"
)
_SCRIPT = re.compile(r"\.(?:sh|py|[cm]?js|ps1)\b|^\s*(?:make\b|just\b|\./)", re.MULTILINE)


def writing_part(command: str) -> str:
    """The steps of `command` that can write a file, each on a line. `cat PLAN.md` has none."""
    steps = [step for step in _STEP_END.split(command) if step.strip()]
    return "\n".join(step for step in steps if _REDIRECTION.search(step) or not _ONLY_READS.match(step))


def runs_a_script(command: str) -> bool:
    return _SCRIPT.search(writing_part(command)) is not None
