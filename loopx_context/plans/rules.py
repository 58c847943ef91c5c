"""Which paths a rule reaches. No file is read unless its path passes these tests, whatever a link or pointer says."""

from __future__ import annotations

import posixpath
import re

from loopx_context.plans import layouts, patterns
from loopx_context.plans.documents import Role
from loopx_context.plans.layouts import Layout

TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", ".org", ".json", ".yaml", ".yml", ".graphql", ".proto")
# No wildcard makes a plan of these. PLANS.md is ExecPlans' rule book.
_ARCHIVE = re.compile(r"_?(archived?|archives|completed|done|templates?)", re.IGNORECASE)
_NOT_A_PLAN = re.compile(
    rf"{_ARCHIVE.pattern}|((_|(exec)?plans?[-_].*)?template|readme|index|agents|plans|tech-debt-tracker)\.\w+",
    re.IGNORECASE,
)
_DATE = re.compile(r"^\d{4}-\d\d-\d\d-")


class RulePaths:
    """The paths that a pattern or a named layout matches, in a folder of the project. This looks at no file."""

    def __init__(self, pattern: str | None, layout: str | None, folder: str) -> None:
        self.folder = folder
        if layout is None:
            self.layout = layouts.of_pattern(pattern or "")
        else:  # One that only a later release knows matches nothing.
            self.layout = layouts.LAYOUTS.get(layout, Layout(title=layout, plans=(), documents={}))

    def placed(self, pattern: str) -> str:
        """One of the layout's patterns, from the project's root."""
        return posixpath.join(patterns.literal(self.folder), pattern)

    @property
    def plan_patterns(self) -> list[str]:
        return [self.placed(pattern) for pattern in self.layout.plans]

    @property
    def shared_folders(self) -> list[str]:
        """The folders in which the layout keeps documents of all its plans, apart from each plan's own place."""
        outside = [each for each, role in self.layout.documents.items() if not each.startswith("{") and role != "log"]
        return [patterns.fixed_start(self.placed(each)) for each in outside]

    def path_of(self, plan: str) -> str:
        """A plan's name without its tag."""
        return plan.partition(".json#")[0] + ".json" if self.layout.plans_are_tags and ".json#" in plan else plan

    def matches(self, plan: str) -> bool:
        return self.is_plan(self.path_of(plan))

    def amendments_of(self, standing: str) -> str | None:
        """The pattern for the changes that the tool merges into this standing document."""
        name = posixpath.dirname(standing.removeprefix(self.folder)).partition("/specs/")[2]
        amendments = self.layout.amendments if name else None
        return amendments and self.placed(amendments.format(name=patterns.literal(name)))

    def is_plan(self, path: str) -> bool:
        return any(patterns.matches(each, path) and not _skips(each, path, _NOT_A_PLAN) for each in self.plan_patterns)

    def document_patterns(self, plan: str, *, is_folder: bool) -> dict[str, Role | None]:
        stem = posixpath.splitext(posixpath.basename(plan))[0]
        folder = plan if is_folder else posixpath.dirname(plan) or "."
        names = {"plan": plan, "folder": folder, "stem": stem, "topic": _DATE.sub("", stem)}
        filling = {key: patterns.literal(name) for key, name in names.items()}
        found = {}
        for template, role in self.layout.documents.items():
            pattern = template.format(**filling)
            found[posixpath.normpath(pattern if template.startswith("{") else self.placed(pattern))] = role
        if is_folder:
            found.setdefault(f"{filling['plan']}/*", None)
        return found

    def plan_of(self, path: str) -> str | None:
        """The plan that is the file `path`, or that has it among the documents in its folder."""
        if self.is_plan(path) and self.admits_as_file(path):
            return path
        folder = path
        while folder := posixpath.dirname(folder).rstrip("/"):
            wanted = self.document_patterns(folder, is_folder=True) if self.is_plan(folder) else {}
            if any(admits(pattern, path) for pattern in wanted):
                return folder
        return None

    def admits_as_file(self, path: str) -> bool:
        return any(not pattern.endswith("/") and admits(pattern, path) for pattern in self.plan_patterns)

    def covers(self, path: str) -> bool:
        return self.plan_of(path) is not None or any(admits(self.placed(each), path) for each in self.layout.standing)


def is_archived(path: str) -> bool:
    return _skips("", path, _ARCHIVE)


def _skips(pattern: str, path: str, unwanted: re.Pattern[str]) -> bool:
    """Whether `path` has an unwanted name that the pattern does not spell out."""
    return any(unwanted.fullmatch(name) for name in path.split("/") if name not in pattern.split("/"))


def admits(pattern: str, path: str) -> bool:
    """Whether the file `path` matches. A pattern that leaves the extension open takes only text, and no archive."""
    if not patterns.matches(pattern, path):
        return False
    return not pattern.endswith("*") or (path.lower().endswith(TEXT_SUFFIXES) and not _skips(pattern, path, _ARCHIVE))
