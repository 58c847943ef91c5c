"""Where each planning tool keeps its plans. This table is all that we know about those tools.

Paths are patterns from the folder that holds the layout. One that ends in `/` matches only folders.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.plans.documents import Role

SignOfDone = Literal[
    "tasks",  # All of its tasks are done; or it has none, and its front matter says that it is done.
    "status",  # The status in its front matter, or in a line under its title, decides. With none, as "tasks".
    "summaries",  # Each of its PLAN files has a SUMMARY beside it.
]


class Pointer(Struct, frozen=True):
    """A file that names the active plan."""

    file: str
    key: str | None = None  # In its JSON or its front matter. With none, the file's whole text is the value.
    names: str = "{}"  # The pattern for the plan, with the value put in.
    digits: int = 0  # A number is padded with zeros to this many.
    folder: Pointer | None = None  # If this one names a folder, `file` and `names` lie in that, in place of its own.
    command: str | None = None  # The end of a prompt's command that is followed by a value, as in $gsd-plan-phase 2.


class Layout(Struct, frozen=True, kw_only=True):
    title: str
    signs: tuple[str, ...] = ()  # Any of these shows that a project uses the layout.
    plans: tuple[str, ...]
    # A plan's files. {plan} is its path, {folder} the folder that it is or lies in, {stem} its name with no extension,
    # and {topic} that with no leading date. The file's name decides its role where that is None here, and for any
    # other text file directly in a plan's folder.
    documents: dict[str, Role | None]
    standing: tuple[str, ...] = ()
    standing_keys: dict[str, str] = {}  # By the name of a YAML file among them: the one key that is sent.
    standing_only_if: tuple[str, str] | None = None  # A key of their front matter, and the value that it may have.
    amendments: str | None = None  # The changes that the tool merges into the standing document in specs/{name}.
    pointer: Pointer | None = None
    done: SignOfDone = "tasks"
    commands: tuple[str, ...] = ()  # The tool's own ways to create a plan or to move the pointer.
    plans_are_tags: bool = False  # Each top-level key of the JSON file is a plan, called FILE#KEY.
    protected: bool = True  # False where the files are the agents' own to keep.


RULE_BOOK = ".agent/PLANS.md"  # It says how to write ExecPlans, which can then lie anywhere.

LAYOUTS = {
    "speckit": Layout(
        title="Spec Kit",
        signs=(".specify/", "specs/*/tasks.md"),
        plans=("specs/*/",),
        documents={
            "{plan}/spec.md": "spec",
            "{plan}/plan.md": "design",
            "{plan}/tasks.md": "tasks",
            "{plan}/data-model.md": "supporting",
            "{plan}/research.md": "supporting",
            "{plan}/quickstart.md": "supporting",
            "{plan}/contracts/**/*": "supporting",
        },
        standing=(".specify/memory/constitution.md",),
        pointer=Pointer(".specify/feature.json", "feature_directory"),
        commands=("create-new-feature", "create_new_feature", "SPECIFY_FEATURE_DIRECTORY"),
    ),
    "openspec": Layout(
        title="OpenSpec",
        signs=("openspec/changes/", "openspec/specs/"),
        plans=("openspec/changes/*/",),
        documents={
            "{plan}/proposal.md": "spec",
            "{plan}/specs/**/*.md": "spec",
            "{plan}/design.md": "design",
            "{plan}/tasks.md": "tasks",
        },
        standing=("openspec/config.yaml", "openspec/specs/**/spec.md"),
        standing_keys={"config.yaml": "context"},
        amendments="openspec/changes/**/specs/{name}/spec.md",
        commands=("openspec new",),
    ),
    "gsd": Layout(
        title="GSD",
        signs=(".planning/PROJECT.md", ".planning/ROADMAP.md", ".planning/STATE.md"),
        plans=(".planning/phases/*/", ".planning/workstreams/*/phases/*/"),
        documents={
            "{plan}/*CONTEXT.md": "spec",
            "{plan}/*PLAN.md": "plan",
            "{plan}/../../REQUIREMENTS.md": "standing",
            "{plan}/../../ROADMAP.md": "standing",
            "{plan}/../../STATE.md": "log",
            "{plan}/*SUMMARY.md": "log",
            "{plan}/*RESEARCH.md": "log",
            "{plan}/*UAT.md": "log",
            "{plan}/*VERIFICATION.md": "log",
            "{plan}/*LOG.md": "log",
        },
        standing=(".planning/PROJECT.md", ".planning/REQUIREMENTS.md", ".planning/ROADMAP.md"),
        pointer=Pointer(
            ".planning/STATE.md",
            "current_phase",
            ".planning/phases/{}-*",
            digits=2,
            command="-phase ",
            folder=Pointer(".planning/active-workstream", names=".planning/workstreams/{}"),
        ),
        done="summaries",
        commands=("gsd-tools", "gsd-sdk"),
    ),
    "planning-with-files": Layout(
        title="planning-with-files",
        signs=("task_plan.md", ".planning/*/task_plan.md"),
        plans=("task_plan.md", ".planning/*/"),
        documents={
            "{plan}": "plan",
            "{plan}/task_plan.md": "plan",
            "{folder}/progress.md": "log",
            "{folder}/findings.md": "log",
        },
        pointer=Pointer(".planning/.active_plan", names=".planning/{}"),
        commands=("init-session", "set-active-plan"),
    ),
    "kiro": Layout(
        title="Kiro",
        signs=(".kiro/specs/",),
        plans=(".kiro/specs/*/",),
        documents={
            "{plan}/requirements.md": "spec",
            "{plan}/bugfix.md": "spec",
            "{plan}/design.md": "design",
            "{plan}/tasks.md": "tasks",
        },
        standing=(".kiro/steering/*.md",),
        standing_only_if=("inclusion", "always"),
    ),
    "bmad": Layout(
        title="BMAD",
        signs=("_bmad-output/", "_bmad/", ".bmad-core/", "docs/stories/[0-9]*.[0-9]*.md"),
        plans=(
            "_bmad-output/implementation-artifacts/spec-*.md",
            "_bmad-output/specs/spec-*/",
            "_bmad-output/implementation-artifacts/**/[0-9]*-[0-9]*-*.md",
            "docs/stories/[0-9]*.md",
        ),
        documents={
            "{plan}": "plan",
            "{plan}/SPEC.md": "spec",
            "{plan}/stories.yaml": "tasks",
            "{plan}/stories/*.md": "tasks",
            "{folder}/sprint-status.yaml": "log",
            "{folder}/deferred-work.md": "log",
            "{folder}/.memlog.md": "log",
        },
        standing=(
            "_bmad-output/planning-artifacts/**/prd.md",
            "_bmad-output/planning-artifacts/epics.md",
            "_bmad-output/planning-artifacts/**/ARCHITECTURE-SPINE.md",
        ),
        done="status",
    ),
    "superpowers": Layout(
        title="superpowers",
        signs=("docs/superpowers/",),
        plans=("docs/superpowers/plans/*.md",),
        documents={
            "{plan}": "plan",
            "docs/superpowers/specs/????-??-??-{topic}-design.md": "spec",
            ".superpowers/sdd/{stem}/progress.md": "log",
        },
    ),
    "taskmaster": Layout(
        title="Task Master",
        signs=(".taskmaster/",),
        plans=(".taskmaster/tasks/tasks.json",),
        documents={"{plan}": "tasks"},
        standing=(".taskmaster/docs/prd.txt", ".taskmaster/docs/prd.md"),
        pointer=Pointer(".taskmaster/state.json", "currentTag", ".taskmaster/tasks/tasks.json#{}"),
        commands=("use-tag", "add-tag", "tags use", "tags add"),
        plans_are_tags=True,
    ),
    "execplans": Layout(
        title="ExecPlans",
        signs=(RULE_BOOK, "docs/exec-plans/"),
        plans=("docs/exec-plans/active/*.md", ".agent/execplans/*.md", ".agent/plans/*.md"),
        documents={"{plan}": "plan"},
    ),
    "ralph": Layout(
        title="Ralph",
        signs=("prd.json", "scripts/ralph/prd.json"),
        plans=("prd.json", "scripts/ralph/prd.json"),
        documents={"{plan}": "plan", "{folder}/progress.txt": "log"},
    ),
    "implementation-plan": Layout(
        title="Ralph's implementation plan",
        signs=("IMPLEMENTATION_PLAN.md",),
        plans=("IMPLEMENTATION_PLAN.md",),
        documents={"{plan}": "plan", "specs/*.md": "supporting"},
    ),
    "tasks-todo": Layout(
        title="a to-do list",
        signs=("tasks/todo.md", "tasks/lessons.md"),
        plans=("tasks/todo.md",),
        documents={"{plan}": "plan", "{folder}/plan.md": "plan", "{folder}/lessons.md": "log"},
    ),
    "conductor": Layout(
        title="Conductor",
        signs=("conductor/tracks/", "conductor/tracks.md", "conductor/product.md"),
        plans=("conductor/tracks/*/",),
        documents={
            "{plan}/spec.md": "spec",
            "{plan}/plan.md": "plan",
            "{plan}/metadata.json": "log",
            "{plan}/index.md": "log",
        },
        standing=(
            "conductor/product.md",
            "conductor/product-guidelines.md",
            "conductor/tech-stack.md",
            "conductor/workflow.md",
        ),
    ),
    "memory-bank": Layout(
        title="a memory bank",
        signs=("memory-bank/*.md",),
        plans=("memory-bank/",),
        documents={
            "{plan}/projectbrief.md": "spec",
            "{plan}/activeContext.md": "plan",
            "{plan}/*plan.md": "plan",
            "{plan}/progress.md": "tasks",
            "{plan}/systemPatterns.md": "design",
        },
        protected=False,
    ),
}

# Where people keep plans without a tool, each with the signs of its use. One with none must hold a plan already.
PLAN_FOLDERS: dict[str, tuple[str, ...]] = {
    "docs/plans/*.md": ("docs/plans/",),
    "docs/plans/*/*.md": (),
    "plans/*.md": ("plans/*.md", "plans/*/*.md"),
    "plans/*/*.md": (),
    "docs/exec-plans/*.md": (),
    "docs/execplans/*.md": (),
    "execplans/*.md": (),
    ".agent/exec-plans/*.md": (),
    ".agents/plans/*.md": (),
    "tasks/tasks-*.md": (),
    "tasks/plan.md": (),
}
RULE_BOOK_FOLDERS = ("plans/*.md", "docs/plans/*.md")  # Followed while a project with the rule book has no plan.


def of_pattern(pattern: str) -> Layout:
    """The layout that a user's own pattern stands for."""
    return Layout(title=pattern, plans=(pattern,), documents={"{plan}": "plan", "{plan}/**/*": None})
