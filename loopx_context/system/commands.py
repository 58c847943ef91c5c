"""What a shell command can have done, judged from its text."""

from __future__ import annotations

import re

_STEP_END = re.compile(r"[;|\n]|&&|(?<![>&])&(?!>)|\$\(")
_REDIRECTION = re.compile(r">(?!>|\s*/dev/null|&)")
_STEP = re.compile(r"""(?:'[^'\n]*'|"[^"\n]*"|>&|&>|[^;|&\n])+""")  # Separators within quotes are only text.
_PATH_LIKE = re.compile(r"""[^\s'"`=(),<>;]+""")
_CODE_THAT_OPENS = re.compile(r"\b(?:open|Path|readFile\w*)\(")
_CODE_THAT_WRITES = re.compile(r"write|dump|truncate|rename|inplace|shutil|['\"][wa]b?\+?['\"]")
_REDIRECTED_TO = re.compile(r"\d?>+\s*(\"[^\"]*\"|'[^']*'|\S+)")
_ONLY_READS = re.compile(
    r"\s*(?:(?:do|then|else|if|while|until|!)\s+)*"
    r"(?:(?:cat|cd|cut|diff|done|echo|fi|grep|head|jq|less|ls|nl|printf|pwd|rg|sleep|stat|tail|test|tree|true|wc|\[)"
    r"|cmp|file|md5sum|sha\d+sum|uniq|watch|awk(?!.*inplace)|sort(?!.*\s-o)"
    r"|git(?! mv)|sed(?!.*\s(?:-\w*i|--in-place))|find(?!.*\s-(?:exec|delete)))(?:\s|$)"
)
_SCRIPT_ARGUMENTS = re.compile(
    r"^\s*(?:(?:bash|sh|python3?|node|pwsh)\s+\S+\.\w+|\S*/\S+|make|just)[ \t]+(.+)", re.MULTILINE
)
_WORD = re.compile(r"[^\W\d_]{4,}")


def writing_part(command: str) -> str:
    """The steps of `command` that can write a file, each on a line.

    `cat PLAN.md` has none. Nor has `git merge`: what git brings is not the agent's own writing.
    """
    steps = [step for step in _STEP_END.split(command) if step.strip()]
    return "\n".join(step for step in steps if _REDIRECTION.search(step) or not _ONLY_READS.match(step))


def can_write(command: str, path: str) -> bool:
    """Whether `command` names the file and can write to it. `cat PLAN.md > copy.md` and `cp PLAN.md /tmp` cannot."""
    code_can_write = _CODE_THAT_WRITES.search(command) is not None
    for step in _STEP.findall(command):
        written = _REDIRECTED_TO.findall(step)
        rest = _REDIRECTED_TO.sub("", step)
        program, *arguments = rest.split() or [""]
        if program == "cp" and arguments:
            written += [arguments[-1], *(f"{arguments[-1]}/{each.rpartition('/')[2]}" for each in arguments[:-1])]
        elif not _ONLY_READS.match(rest) and (code_can_write or not _CODE_THAT_OPENS.search(rest)):
            written.append(rest)
        if any(_names_the_file(text, path) for text in written):
            return True
    return False


def _names_the_file(text: str, path: str) -> bool:
    """By an end of its path, or by a pattern such as *.md."""
    name = path.rpartition("/")[2]
    if " " in name:
        return has_name(text.replace("\\ ", " "), name)
    for word in _PATH_LIKE.findall(text):
        folder, _, last = word.rpartition("/")
        start, star, end = last.partition("*")
        if last == name or (star and "." in end and name.startswith(start) and name.endswith(end)):
            parent = folder.rpartition("/")[2]
            if not re.fullmatch(r"\w[\w.-]*", parent) or path.endswith(f"{parent}/{name}"):
                return True
    return False


def has_name(text: str, name: str) -> bool:
    """Whether `text` has this name of a file or folder, and not as a part of a longer one."""
    return name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text) is not None


def gives_a_script(writing: str, name: str) -> bool:
    """Whether a script's arguments share a word with `name`, as `./new.sh "CSV export"` does with 002-export."""
    arguments = " ".join(_SCRIPT_ARGUMENTS.findall(writing))
    return not set(_WORD.findall(name.lower())).isdisjoint(_WORD.findall(arguments.lower()))
