"""What a shell command can have done, judged from its text."""

from __future__ import annotations

import posixpath
import re

from loopx_context.system.ospath import folded

# Patterns stay text until they are used, since compiling them all would slow every hook.
_REDIRECTION = r">(?!>|\s*(?:/dev/null|\$null|(?i:nul)\b)|&)"
_STEP = r"""(?:'[^'\n]*'|"[^"\n]*"|>&|&>|[^;|&\n])+"""
_PATH_LIKE = r"""[^\s'"`=(),<>;]+"""
_CODE_THAT_OPENS = r"\b(?:open|Path|readFile\w*)\("
_CODE_THAT_WRITES = r"write|dump|truncate|rename|inplace|shutil|['\"][wa]b?\+?['\"]"
_REDIRECTED_TO = r"\d?>+\s*(\"[^\"]*\"|'[^']*'|\S+)"
_ONLY_READS = (
    r"\s*(?:(?:do|then|else|if|while|until|!)\s+)*"
    r"(?:(?:cat|cd|cut|diff|done|echo|fi|grep|head|jq|less|ls|nl|printf|pwd|rg|sleep|stat|tail|test|tree|true|wc|\[)"
    r"|cmp|file|md5sum|sha\d+sum|uniq|watch|awk(?!.*inplace)|sort(?!.*\s-(?:\w*o|-output))"
    r"|(?i:(?:Get|Select|Test|Measure|Format|Where|Sort)-\w+|Set-Location|Write-(?:Output|Host)|dir|gc|type|findstr)"
    r"|git(?! mv)|sed(?!.*\s(?:-\w*i|--in-place))|find(?!.*\s-(?:exec|delete)))(?:\s|$)"
)
_GIT = r"(?:\s*(?:do|then|else|if|while|until|!)\s)*\s*git\s+(?:-[cC]\s+\S+\s+|--\S+\s+)*(\S*)"
_GIT_THAT_WRITES_NO_FILE = {
    "add",
    "blame",
    "branch",
    "diff",
    "fetch",
    "grep",
    "log",
    "ls-files",
    "push",
    "show",
    "status",
}
_SCRIPT_ARGUMENTS = r"(?m)^\s*(?:(?:bash|sh|python3?|node|pwsh)\s+\S+\.\w+|\S*/\S+|make|just)[ \t]+(.+)"
_PRINTS_FILES = (
    r"\s*\(?(?:(?:do|then|else)\s+)?(?:cat|bat|nl|sed|awk|head|tail|less|more|jq|type|gc|(?i:Get-Content))\s"
)
_ARGUMENT = r"""'([^']*)'|"([^"]*)"|([^\s'"<()]+)"""
_WORD = r"[^\W\d_]{4,}"


def steps(command: str) -> list[str]:
    """The parts of `command` between `;`, `|`, `&` and line ends. Within quotes, those are only text."""
    return [step for step in re.findall(_STEP, command) if step.strip()]


def writing_part(command: str) -> str:
    """The steps of `command` that can write a file, each on a line.

    `cat PLAN.md` has none. Nor has `git merge`: what git brings is not the agent's own writing.
    """
    # A substitution runs a program of its own, also within double quotes.
    parts = [part for step in steps(command) for part in step.split("$(") if part.strip()]
    return "\n".join(part for part in parts if re.search(_REDIRECTION, part) or not re.match(_ONLY_READS, part))


def may_write(command: str) -> bool:
    """Whether `command` can change any file of the project, also through git."""
    runs_git = (re.match(_GIT, step) for step in steps(command))
    return bool(writing_part(command)) or any(git and git[1] not in _GIT_THAT_WRITES_NO_FILE for git in runs_git)


def can_write(command: str, path: str) -> bool:
    """Whether `command` names the file and can write to it. `cat PLAN.md > copy.md` and `cp PLAN.md /tmp` cannot."""
    code_can_write = re.search(_CODE_THAT_WRITES, command) is not None
    for step in steps(command):
        written = re.findall(_REDIRECTED_TO, step)
        rest = re.sub(_REDIRECTED_TO, "", step)
        program, *arguments = rest.split() or [""]
        if program == "cp" and arguments:
            written += [arguments[-1], *(f"{arguments[-1]}/{each.rpartition('/')[2]}" for each in arguments[:-1])]
        elif not re.match(_ONLY_READS, rest) and (code_can_write or not re.search(_CODE_THAT_OPENS, rest)):
            written.append(rest)
        if any(_names_the_file(text, path) for text in written):
            return True
    return False


def opened_paths(command: str) -> list[str]:
    """The paths whose text `command` may print, relative to its folder. A listing or a search opens nothing."""
    folder, found = "", []
    for step in steps(command):
        words = ["".join(forms) for forms in re.findall(_ARGUMENT, re.sub(_REDIRECTED_TO, "", step))]
        if words[:1] == ["cd"]:
            folder = posixpath.join(folder, words[-1])
        named = words[1:] if re.match(_PRINTS_FILES, step) else re.findall(rf"{_CODE_THAT_OPENS}['\"]([^'\"]+)", step)
        found += [posixpath.join(folder, path) for path in named if "\0" not in path]
    return found


def _names_the_file(text: str, path: str) -> bool:
    """By an end of its path, or by a pattern such as *.md. It may be spelt in another case or form."""
    text, path = folded(text), folded(path)
    name = path.rpartition("/")[2]
    if " " in name:
        return has_name(text.replace("\\ ", " "), name)
    for word in re.findall(_PATH_LIKE, text):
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
    arguments = " ".join(re.findall(_SCRIPT_ARGUMENTS, writing))
    return not set(re.findall(_WORD, name.lower())).isdisjoint(re.findall(_WORD, arguments.lower()))
