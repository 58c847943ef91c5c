"""Reading the file with which a planning tool names its active plan.

A tool may point at a plan that is yet to be written: GSD at a phase with no folder, and Task Master at a `master` tag
with no tasks. A new thread then gets no plan, and there is no warning. A `STATE.md` with no `current_phase` is no
pointer.

A git worktree with no pointer uses the main checkout's pointer, unless the worktree has a plan that the main checkout
lacks.
"""

from __future__ import annotations

import json
import posixpath
import re

from msgspec import Struct

from loopx_context.document.doc import Doc
from loopx_context.errors import ContextError, Fault
from loopx_context.gate import ABSENT
from loopx_context.plans import files, patterns
from loopx_context.plans.entry import File
from loopx_context.plans.layouts import Pointer
from loopx_context.plans.rule_files import RuleFiles
from loopx_context.plans.tree import Tree
from loopx_context.system import ospath

_MAX_BYTES = 1 << 20
_MAX_VALUE = 1024
FIX = "name a plan in your prompt, or correct that file"


class Pointed(Struct, frozen=True):
    file: str
    plan: str | None = None  # It matches the rule, but need not exist. None with no fault: it is yet to be written.
    fault: Fault | None = None
    is_borrowed: bool = False  # It is the main checkout's, since this worktree has none.


def read(rule: RuleFiles) -> Pointed | None:
    """What the rule's pointer names, or None where the project has no pointer."""
    pointer = rule.layout.pointer
    if pointer is None:
        return None
    file = posixpath.join(rule.folder, pointer.file)
    try:
        file, names = _in_active_folder(rule, pointer)
        value = _value(rule.tree, file, pointer.key)
        if value is None:
            return None
        return Pointed(file, _plan(rule, names, _padded(value, pointer)), is_borrowed=_is_borrowed(rule.tree, file))
    except ContextError as error:
        problem = f"The active plan cannot be taken from {file}, because {error.problem}"
        return Pointed(file, fault=Fault("bad_pointer", problem, FIX), is_borrowed=_is_borrowed(rule.tree, file))


def in_prompt(rule: RuleFiles, prompt: str) -> list[str]:
    """The plan that one of the tool's own commands in `prompt` names."""
    pointer = rule.layout.pointer
    found = re.search(rf"[$/][\w:-]+{pointer.command}(\d[\d.]*)", prompt) if pointer and pointer.command else None
    if not pointer or not found:
        return []
    try:
        plan = _plan(rule, _in_active_folder(rule, pointer)[1], _padded(found[1].rstrip("."), pointer))
    except ContextError:
        return []
    return [plan] if plan else []


def _in_active_folder(rule: RuleFiles, pointer: Pointer) -> tuple[str, str]:
    """The pointer's file and pattern. In the workstream "app", .planning/ becomes .planning/workstreams/app/."""
    name = _value(rule.tree, posixpath.join(rule.folder, pointer.folder.file), None) if pointer.folder else None
    if not pointer.folder or not name:
        return posixpath.join(rule.folder, pointer.file), pointer.names
    if not re.fullmatch(r"\w[\w .-]{0,200}", name):
        raise ContextError("bad_pointer", f"{pointer.folder.file} does not contain a valid folder name")
    usual, active = posixpath.dirname(pointer.file), pointer.folder.names.format(name)
    return posixpath.join(rule.folder, pointer.file.replace(usual, active, 1)), pointer.names.replace(usual, active, 1)


def _is_borrowed(tree: Tree, file: str) -> bool:
    return tree.checkout_with(file) != tree.root


def _value(tree: Tree, file: str, key: str | None) -> str | None:
    root = tree.checkout_with(file)
    if tree.reader.entry(f"{root}/{file}") == ABSENT:
        return None
    text = files.read(tree.reader, File(root, file, None, _MAX_BYTES, frozenset([file]))).decode()
    if key is None:
        return text.strip()
    if not file.endswith(".json"):
        found = Doc(text, file).front_matter(key)
        return None if found in ("", "null") else found
    try:
        value = json.loads(text)[key]
    except (ValueError, RecursionError, LookupError, TypeError):
        value = None
    if not isinstance(value, str):
        raise ContextError("bad_pointer", f"it is not a JSON object with a string for {key}")
    return value


def _padded(value: str, pointer: Pointer) -> str:
    whole, dot, fraction = value.partition(".")
    return (whole.zfill(pointer.digits) if whole else "") + dot + fraction


def _plan(rule: RuleFiles, names: str, value: str) -> str | None:
    """The plan that the pointer's `value` names. None if the tool names it before it is written."""
    if not value or len(value) > _MAX_VALUE or not value.isprintable():
        raise ContextError("bad_pointer", "it does not contain a valid path")
    if patterns.has_wildcard(names):
        plan = next(iter(rule.tree.find(rule.placed(names.format(patterns.literal(value).replace("/", ""))))), "")
        if not plan and re.fullmatch(r"(?:\w+-)?\d[\w.-]*", value):  # A phase's number, such as 02 or 03.1.
            return None
    else:
        plan = _from_root(rule.tree, ospath.join(rule.folder, names.format(value)))
    if not rule.matches(plan):
        raise ContextError("bad_pointer", f"it names {value}, which does not match {', '.join(rule.layout.plans)}")
    return None if rule.is_yet_to_be_written(plan) else plan


def _from_root(tree: Tree, path: str) -> str:
    if not ospath.split_root(path)[0]:
        return posixpath.normpath(path)
    try:
        resolved = tree.reader.resolve(path)
    except OSError:
        return ""
    inside = (tree.reader.relative(resolved, root) for root in (tree.root, tree.main) if root)
    return next(filter(None, inside), "")
