"""The files that make up one plan of a rule, and whether that plan is finished."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from loopx_context.document.doc import Doc
from loopx_context.errors import ContextError, Fault
from loopx_context.gate import FOLDER, LINK
from loopx_context.plans import files, patterns, rules
from loopx_context.plans.documents import Role, role_by_name, role_of_other_file
from loopx_context.plans.entry import Entry, File
from loopx_context.plans.registry import Rule
from loopx_context.plans.rules import RulePaths
from loopx_context.plans.task_summaries import TaskSummaries
from loopx_context.plans.tree import Tree

MAX_DOCUMENTS = 100  # Of one plan; and again of one layout's standing documents.
_FRONT_MATTER_STATUS = rb"""(?i)---\s*?\n(?:(?!---).*+\n)*?status:[ "']*+(\w++)"""
_UNTAGGED = "master"  # Task Master's name for the tasks of a file that has no tags.


class RuleFiles(RulePaths):
    """What one rule finds in one checkout. `faults` collects what it had to refuse."""

    def __init__(self, rule: Rule, tree: Tree, own_root: str) -> None:
        super().__init__(rule.pattern, rule.layout, rule.folder)
        self.rule, self.tree, self._own_root = rule, tree, own_root
        self.faults: list[Fault] = []
        self._paths: dict[str, dict[str, Role]] = {}  # By plan.
        self._kinds: dict[str, str | None] = {}  # By path.

    @cached_property
    def unrecorded(self) -> RuleFiles:
        """The same, for looks that the gate need not take again."""
        twin = RuleFiles(self.rule, self.tree.unrecorded(), self._own_root)
        twin._kinds = self._kinds.copy()
        return twin

    def plans(self) -> dict[str, str]:
        """The kind of each candidate, by its name."""
        found: dict[str, str] = {}
        for pattern in self.plan_patterns:
            for path, kind in self._find(pattern).items():
                if self._is_candidate(path, kind):
                    found |= dict.fromkeys(self._names(path), kind)
        return found

    def has(self, plan: str) -> bool:
        path = self.path_of(plan)
        kind = self._kind(path) if self.is_plan(path) else None
        return kind is not None and self._is_candidate(path, kind) and plan in self._names(path)

    def is_yet_to_be_written(self, plan: str) -> bool:
        """Whether it is the tag that Task Master starts with, and has no tasks yet."""
        return plan.endswith(f"#{_UNTAGGED}") and not self.has(plan)

    def _kind(self, path: str) -> str | None:
        if path not in self._kinds:
            self._kinds[path] = self.tree.find(patterns.literal(path)).get(path)
        return self._kinds[path]

    def _find(self, pattern: str) -> dict[str, str]:
        found = self.tree.find(pattern)
        self._kinds |= found
        return found

    def _is_candidate(self, path: str, kind: str) -> bool:
        if not self.is_plan(path):
            return False
        return kind == FOLDER or (self.admits_as_file(path) and (kind != LINK or bool(self._target(path))))

    def _names(self, path: str) -> list[str]:
        if not self.layout.plans_are_tags:
            return [path]
        try:
            return [f"{path}#{tag}" for tag in tags(files.read(self.tree.reader, self._file(path, "tasks")), path)]
        except ContextError as error:
            self.faults.append(Fault.of(error))
            return []

    def _target(self, link: str) -> str | None:
        """Where a link leads, if the rule reaches that file too."""
        try:
            target = files.target(self.tree.reader, self.tree.checkout_with(link), link)
        except (ContextError, OSError, ValueError):
            target = None
        if target and self.covers(target):
            return target
        problem = f"{link} is refused, because it links to a file that the rule {self.rule.id} does not match"
        self.faults.append(Fault("not_registered", problem, "replace the link with a regular file"))
        return None

    def paths(self, plan: str) -> dict[str, Role]:
        """Each of the plan's files, also its logs."""
        if plan not in self._paths:
            self._paths[plan] = self._find_paths(plan)
        return self._paths[plan]

    def _find_paths(self, plan: str) -> dict[str, Role]:
        path = self.path_of(plan)
        is_folder = self._kind(path) == FOLDER
        if not self.is_plan(path) or not (is_folder or self.admits_as_file(path)):
            return {}
        return self._matching(self.document_patterns(path, is_folder=is_folder), plan)

    def own_paths(self, plan: str) -> list[str]:
        return [path for path, role in self.paths(plan).items() if role not in ("standing", "log")]

    def _matching(self, wanted: dict[str, Role | None], owner: str) -> dict[str, Role]:
        found: dict[str, Role] = {}
        by_name = role_of_other_file if self.rule.layout else role_by_name
        for pattern, role in wanted.items():
            if role is None and self.rule.layout and not found:  # With none of a tool's files, a folder is no plan.
                break
            for path, kind in self._find(pattern).items():
                if kind != FOLDER and rules.admits(pattern, path) and (kind != LINK or self._target(path)):
                    found.setdefault(path, role or by_name(path) or "supporting")
        if len(found) > MAX_DOCUMENTS:
            problem = f"{owner} has {len(found):,} documents, and only the first {MAX_DOCUMENTS} are delivered"
            self.faults.append(
                Fault("too_many_documents", problem, "move the files that threads do not need to another folder")
            )
        return dict(list(found.items())[:MAX_DOCUMENTS])

    def of_plan(self, plan: str, held: Iterable[str] = ()) -> list[File]:
        """The plan's files, and any missing one that the thread has `held`: it may be in the middle of a save."""
        paths = dict(self.paths(plan))
        path = self.path_of(plan)
        for name in held:
            if self.plan_of(name) == plan and name not in paths and self._kind(name) is None:
                paths[name] = "plan"
        tag = plan.removeprefix(f"{path}#") if plan != path else None
        summaries = [each for each in paths if self.layout.done == "summaries" and each.endswith("SUMMARY.md")]
        return [
            replace(self._file(each, role, plan), tag=tag, first_summary=min(summaries, default=None))
            for each, role in paths.items()
            if (role != "log" or self.rule.logs) and not self._is_closed(each, paths)
        ]

    def standing(self) -> list[File]:
        wanted: dict[str, Role | None] = {self.placed(each): "standing" for each in self.layout.standing}
        paths = self._matching(wanted, f"the standing documents of {self.rule.id}")
        return [
            replace(
                self._file(path, role),
                only_if=self.layout.standing_only_if,
                amendments=self.amendments_of(path),
                tag=self.layout.standing_keys.get(posixpath.basename(path)),
            )
            for path, role in paths.items()
        ]

    def _file(self, path: str, role: Role, plan: str | None = None) -> File:
        root = self.tree.checkout_with(path)
        target = self._target(path) if self._kind(path) == LINK else path
        accepted = frozenset([target] if target else [])
        elsewhere = root != self._own_root
        return File(
            root,
            path,
            self.rule.encoding,
            self.rule.max_bytes,
            accepted,
            role=role,
            elsewhere=elsewhere,
            rule_words=self.rule.words,
            protection=self.rule.protect if self.rule.protected and role != "log" else None,
            for_subagents=self.rule.subagents,
            plan=None if role == "standing" else plan,
            is_done_by_summary=self.layout.done == "summaries" and role == "plan",
        )

    def _has_summary(self, path: str, paths: Iterable[str]) -> bool:
        is_a_plan = self.layout.done == "summaries" and path.endswith("PLAN.md")
        summary = f"{path.removesuffix('PLAN.md')}SUMMARY.md"
        return is_a_plan and summary in paths and self._status(summary) != b"blocked"

    def _is_closed(self, path: str, paths: dict[str, Role]) -> bool:
        """Whether it is a PLAN file that GSD will not run."""
        is_a_plan = self.layout.done == "summaries" and paths[path] == "plan"
        return is_a_plan and (self._has_summary(path, paths) or self._status(path) == b"superseded")

    def _status(self, path: str) -> bytes | None:
        found = re.match(_FRONT_MATTER_STATUS, self._text(path))
        return found[1].lower() if found else None

    def _text(self, path: str) -> bytes:
        try:
            return files.read(self.tree.reader, self._file(path, "log"))
        except ContextError:
            return b""

    def carried_out(self, plan: str) -> list[Entry]:
        """The plan's files that are not delivered because they have a SUMMARY. Their tasks still count."""
        paths = self.paths(plan) if self.layout.done == "summaries" else {}
        done = [self._file(path, "plan", plan) for path in paths if self._has_summary(path, paths)]
        return [Entry(file.name, self._text(file.path), file=file) for file in done]

    def is_unfinished(self, plan: str, summaries: TaskSummaries, unparsable: dict[str, str]) -> bool:
        """Whether work may be left, as it may in a file that cannot be read.

        A folder with none of a plan's files is no unfinished plan. `unparsable` collects the parser's problems.
        """
        paths = self.paths(plan)
        if all(role in ("standing", "log") for role in paths.values()):
            return False
        if self.layout.done == "summaries":
            done = [self._is_closed(path, paths) for path, role in paths.items() if role == "plan"]
            return not done or not all(done)
        has_finished_work = False
        for file in [file for file in self.of_plan(plan) if file.has_tasks_of_a_plan]:
            try:
                summary = summaries.of(tagged(files.read(self.tree.reader, file), file), file.path)
            except ContextError:
                return True
            if summary.problem:
                unparsable[file.tagged_name] = summary.problem
                return True
            if self.layout.done == "status" and summary.says_done is not None:
                summary = replace(summary, has_open_tasks=not summary.says_done, is_finished=summary.says_done)
            if summary.has_open_tasks:
                return True
            has_finished_work |= summary.is_finished
        return not has_finished_work


def delivered_part(entry: Entry) -> Entry:
    """`entry`, with only the share of its file that its rule delivers.

    A file that has left its plan is not offered. Unlike a Goal that the user added, it has no last good text then.
    """
    file = entry.file
    if file is None or not file.rule_words:
        return entry
    entry = replace(entry, name=file.tagged_name)
    if entry.text is not None and file.only_if:
        key, value = file.only_if
        entry = replace(entry, is_offered=Doc(entry.text.decode(), file.path).front_matter(key) in (None, value))
    if file.tag and entry.fault:
        entry = replace(entry, text=None, remarks=())
    elif file.tag and entry.text is not None:
        try:
            entry = replace(entry, text=tagged(entry.text, file))
        except ContextError as error:
            entry = replace(entry, text=None, fault=Fault.of(error), remarks=())
    return replace(entry, is_offered=False) if entry.fault and entry.fault.code == "missing" else entry


def tags(text: bytes, path: str) -> dict[str, object]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise ContextError("unreadable", f"{path} is not a JSON object", "correct the file's JSON")
    return {_UNTAGGED: content} if isinstance(content.get("tasks"), list) else content


def tagged(text: bytes, file: File) -> bytes:
    """The file's text, or only its tag's share of it."""
    if file.tag is None:
        return text
    missing = ContextError("missing", f"{file.tagged_name} is missing", "restore it")
    if file.path.endswith(".yaml"):  # The key's line, and the indented or empty ones below it.
        if block := re.search(rb"(?m)^%s:.*(?:\n[ \t\r].*|\n$)*" % file.tag.encode(), text):
            return block[0].rstrip() + b"\n"
        raise missing
    by_tag = tags(text, file.path)
    if file.tag not in by_tag:
        raise missing
    if len(by_tag) == 1:
        return text
    return json.dumps({file.tag: by_tag[file.tag]}, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"
