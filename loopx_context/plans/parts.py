"""The files that make up one plan of a rule, and whether that plan is finished."""

from __future__ import annotations

import json
from collections.abc import Iterable

from msgspec.structs import replace

from loopx_context.changes.chronicle import Protection
from loopx_context.delivery.wording import Role
from loopx_context.document.doc import Doc
from loopx_context.document.tasks import Counts
from loopx_context.errors import ContextError
from loopx_context.gate import FOLDER, LINK
from loopx_context.plans import files, patterns, rules
from loopx_context.plans.audience import Offer
from loopx_context.plans.files import File
from loopx_context.plans.goal_files import Reading
from loopx_context.plans.registry import Rule
from loopx_context.plans.rules import Reach
from loopx_context.plans.selection import Part
from loopx_context.plans.sources import Current, Fault, OverLimit, Unreadable, document_of
from loopx_context.plans.tree import Tree

MAX_DOCUMENTS = 100  # Of one plan; and again of one layout's standing documents.
_UNTAGGED = "master"  # Task Master's name for the tasks of a file that has no tags.


class RuleFiles:
    """What one rule finds in one checkout. `faults` collects what it had to refuse."""

    def __init__(self, rule: Rule, tree: Tree, own_root: str) -> None:
        self.rule, self.tree, self._own_root = rule, tree, own_root
        self.reach = Reach.of(rule.pattern, rule.layout, rule.folder)
        self.faults: list[Fault] = []

    def unrecorded(self) -> RuleFiles:
        return RuleFiles(self.rule, self.tree.unrecorded(), self._own_root)

    def plans(self) -> dict[str, str]:
        """The kind of each candidate, by its name."""
        found: dict[str, str] = {}
        for pattern in self.reach.plan_patterns:
            for path, kind in self.tree.find(pattern).items():
                if self._is_candidate(path, kind):
                    found |= dict.fromkeys(self._names(path), kind)
        return found

    def has(self, plan: str) -> bool:
        path = rules.file_of(plan, self.reach.layout)
        kind = self._kind(path) if self.reach.is_plan(path) else None
        return kind is not None and self._is_candidate(path, kind) and plan in self._names(path)

    def _kind(self, path: str) -> str | None:
        return self.tree.find(patterns.literal(path)).get(path)

    def _is_candidate(self, path: str, kind: str) -> bool:
        if not self.reach.is_plan(path):
            return False
        return kind == FOLDER or (self.reach.admits_as_file(path) and (kind != LINK or bool(self._target(path))))

    def _names(self, path: str) -> list[str]:
        if not self.reach.layout.plans_are_tags:
            return [path]
        try:
            return [f"{path}#{tag}" for tag in tags(files.read(self.tree.reader, self._file(path, "tasks")).text, path)]
        except ContextError as error:
            self.faults.append(Fault.of(error))
            return []

    def _target(self, link: str) -> str | None:
        """Where a link leads, if the rule reaches that file too."""
        try:
            target = files.target(self.tree.reader, self.tree.checkout_with(link), link)
        except (ContextError, OSError, ValueError):
            target = None
        if target and self.reach.covers(target):
            return target
        problem = f"{link} is refused, because it links to a file that the rule {self.rule.id} does not match"
        self.faults.append(Fault("not_registered", problem, "replace the link with a regular file"))
        return None

    def paths(self, plan: str) -> dict[str, Role]:
        """Each of the plan's files, also its logs."""
        path = rules.file_of(plan, self.reach.layout)
        is_folder = self._kind(path) == FOLDER
        if not self.reach.is_plan(path) or not (is_folder or self.reach.admits_as_file(path)):
            return {}
        return self._matching(self.reach.document_patterns(path, is_folder=is_folder), plan)

    def own_paths(self, plan: str) -> list[str]:
        return [path for path, role in self.paths(plan).items() if role not in ("standing", "log")]

    def _matching(self, wanted: dict[str, Role | None], owner: str) -> dict[str, Role]:
        found: dict[str, Role] = {}
        for pattern, role in wanted.items():
            for path, kind in self.tree.find(pattern).items():
                if kind != FOLDER and rules.admits(pattern, path) and (kind != LINK or self._target(path)):
                    found.setdefault(path, rules.role_of(path, role))
        if len(found) > MAX_DOCUMENTS:
            problem = f"{owner} has {len(found):,} documents, and only the first {MAX_DOCUMENTS} are delivered"
            self.faults.append(
                Fault("too_many_documents", problem, "move the files that threads do not need to another folder")
            )
        return dict(list(found.items())[:MAX_DOCUMENTS])

    def of_plan(self, plan: str, held: Iterable[str] = ()) -> list[Part]:
        """`held` are documents that the thread holds. One of them that is missing may be in the middle of a save."""
        paths = self.paths(plan)
        path = rules.file_of(plan, self.reach.layout)
        for name in held:
            if self.reach.plan_of(name) == plan and name not in paths and self._kind(name) is None:
                paths[name] = "plan"
        tag = plan.removeprefix(f"{path}#") if plan != path else None
        return [
            Part(self._file(each, role, plan), self.rule.subagents, tag)
            for each, role in paths.items()
            if (role != "log" or self.rule.logs) and not self._has_summary(each, paths)
        ]

    def standing(self) -> list[Part]:
        wanted: dict[str, Role | None] = {self.reach.placed(each): "standing" for each in self.reach.layout.standing}
        paths = self._matching(wanted, f"the standing documents of {self.rule.id}")
        only_if = self.reach.layout.standing_only_if
        return [Part(self._file(path, role), self.rule.subagents, only_if=only_if) for path, role in paths.items()]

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
            protection=self._protection(path, role),
            draft_of=None if role == "standing" else plan,
        )

    def _protection(self, path: str, role: Role) -> Protection | None:
        if role == "log" or not self.rule.protected:
            return None
        is_kept_by_agents = path.rpartition("/")[2] in self.reach.layout.kept_by_agents
        return Protection(self.rule.protect, whole=role == "standing" and not is_kept_by_agents)

    def _has_summary(self, path: str, paths: Iterable[str]) -> bool:
        is_a_plan = self.reach.layout.done == "summaries" and path.endswith("PLAN.md")
        return is_a_plan and f"{path.removesuffix('PLAN.md')}SUMMARY.md" in paths

    def is_unfinished(self, plan: str) -> bool:
        """A folder with none of a plan's files is no unfinished plan. One that cannot be read may be."""
        paths = self.paths(plan)
        if all(role in ("standing", "log") for role in paths.values()):
            return False
        if self.reach.layout.done == "summaries":
            done = [self._has_summary(path, paths) for path, role in paths.items() if role == "plan"]
            return not done or not all(done)
        total = Counts()
        for part in self.of_plan(plan):
            if part.file.role not in ("plan", "tasks"):
                continue
            try:
                text = tagged(files.read(self.tree.reader, part.file).text, part).decode()
            except ContextError:
                return True
            doc = Doc(text, part.file.path)
            if doc.problem or (doc.says_done is False and self.reach.layout.done == "status"):
                return True
            total += Counts(done=1) if doc.is_finished else doc.counts
        return not total.all_done


def offer(part: Part, reading: Reading) -> Offer | None:
    """None for a file that has left its plan. Unlike a Goal that the user added, it has no last good text then."""
    source, document = reading.source, document_of(reading.source)
    if reading.fault and reading.fault.code == "missing":
        return None
    if document and part.only_if:
        key, value = part.only_if
        if Doc(document.text.decode(), part.file.path).front_matter(key) not in (None, value):
            return None
    if part.tag is None:
        return Offer(source, part.for_subagents)
    try:
        if isinstance(source, Current):
            source = replace(
                source, document=replace(source.document, name=part.name, text=tagged(source.document.text, part))
            )
        elif isinstance(source, OverLimit):
            source = replace(source, name=part.name)
        elif reading.fault:
            source = Unreadable(part.name, reading.fault)
    except ContextError as error:
        if error.code == "missing":
            return None
        source = Unreadable(part.name, Fault.of(error))
    return Offer(source, part.for_subagents)


def tags(text: bytes, path: str) -> dict[str, object]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise ContextError("unreadable", f"{path} is not a JSON object", "correct the file's JSON")
    return {_UNTAGGED: content} if isinstance(content.get("tasks"), list) else content


def tagged(text: bytes, part: Part) -> bytes:
    """The part's share of a file's text."""
    if part.tag is None:
        return text
    by_tag = tags(text, part.file.path)
    if part.tag not in by_tag:
        raise ContextError("missing", f"{part.name} is missing", "restore it")
    if len(by_tag) == 1:
        return text
    return json.dumps({part.tag: by_tag[part.tag]}, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"
