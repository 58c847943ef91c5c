"""The parts of a Goal's record in LoopX's store. Each is parsed alone, so that a bad one hides no other."""

from __future__ import annotations

from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

TodoRecord = dict[str, object]  # Every key is kept, so that one which LoopX adds later is not hidden.
_Part = TypeVar("_Part")

_SCHEMA = "loopx_coordination_runtime_shadow_projection_v0"
# What LoopX asks of agents is under keys that start with `goal_`. Any other such key is reported as unreadable.
_KNOWN_GOAL_KEYS = {
    "goal_id",
    "goal_objective",
    "goal_outcomes",
    "goal_acceptance",
    "goal_acceptance_lifecycle",
    "goal_direction_scope",
}


class GoalRef(Struct, frozen=True):
    """One instance of a Goal. `loopx project recreate-goal` starts another, and retires the old one's records."""

    goal_instance_id: str


class _Lifecycle(Struct, frozen=True):
    goal_ref: GoalRef


class _Todo(Struct, frozen=True):
    schema_version: Literal["todo_domain_record_v0", "todo_item_v0"]


class _Revision(Struct, frozen=True):
    revision: int
    objective: str
    reason: str


class _Adoption(Struct, frozen=True):
    revision: int


class Objective(Struct, frozen=True):
    """The owner's revisions of the objective. They never reach the Goal file."""

    schema_version: Literal["goal_objective_revision_v0"]
    revisions: list[_Revision]
    adoptions: dict[str, _Adoption] = {}  # By agent.
    owner_goal_ref: GoalRef | None = None


class Requirement(Struct, frozen=True):
    id: str
    description: str


class _Judgement(Struct, frozen=True):
    id: str
    conclusion: str
    note: str


class _Review(Struct, frozen=True):
    items: list[_Judgement] = []


class Outcome(Struct, frozen=True):
    id: str
    owner_agent_id: str
    objective: str
    requirements: list[Requirement]
    todo_ids: list[str] = []
    review: _Review = _Review()


class _Outcomes(Struct, frozen=True):
    schema_version: Literal["loopx_goal_outcomes_v0"]
    outcomes: list[Outcome]
    goal_ref: GoalRef | None = None


class Criterion(Requirement, frozen=True):
    validation_argv: list[str] = []


class _Scope(Struct, frozen=True):
    kind: Literal["all_advancement", "selected_work"] = "all_advancement"
    todo_ids: list[str] = []


class _Binding(Struct, frozen=True):
    todo_id: str
    criterion_ids: list[str]


class Contract(Struct, frozen=True):
    objective: str
    criteria: list[Criterion]
    non_goals: list[str] = []
    scope: _Scope = _Scope()
    bindings: list[_Binding] = []
    outcome_id: str | None = None  # Whose requirements it checks. Without one, those of any outcome.


class _CheckResult(Struct, frozen=True):
    criterion_id: str
    passed: bool


class _Verification(Struct, frozen=True):
    contract_revision: int
    results: list[_CheckResult]
    todo_id: str | None = None  # If it was run for one Todo alone.


class Acceptance(Struct, frozen=True):
    """The owner's acceptance criteria, and the last run of their checks."""

    schema_version: Literal["loopx_goal_acceptance_v0", "loopx_goal_acceptance_v1", "loopx_goal_acceptance_v2"]
    document: Contract | None  # None once the checks have been cleared.
    revision: int = 1
    verification: _Verification | None = None
    enabled: bool = True
    owner_goal_ref: GoalRef | None = None


class Head(Struct, frozen=True):
    """The Goal's latest record (LoopX's `head`), without the parts that are retired or disabled."""

    todos: list[TodoRecord] | None = None  # None if they are missing or unreadable: the file's are used.
    objective: Objective | None = None
    outcomes: list[Outcome] = []
    acceptance: Acceptance | None = None
    was_assigned: bool = False  # It has had an objective, outcomes or criteria, even if none holds now.
    unreadable: dict[str, str] = {}  # By LoopX's name for a part: why it could not be read.


def parse(record: dict[str, object]) -> Head:
    unreadable = {key: "it is unknown" for key in record if key.startswith("goal_") and key not in _KNOWN_GOAL_KEYS}
    if (schema := record.get("schema_version", _SCHEMA)) != _SCHEMA:
        unreadable["schema_version"] = f"it has the unknown format {schema!r}"

    def part(key: str, kind: type[_Part]) -> _Part | None:
        try:
            return msgspec.convert(record[key], kind) if key in record else None
        except msgspec.ValidationError as error:
            unreadable[key] = str(error)
            return None

    # The first conversion checks each Todo's version, and the second keeps all of its keys.
    todos = None if part("todos", list[_Todo]) is None else part("todos", list[TodoRecord])
    objective = part("goal_objective", Objective)
    outcomes = part("goal_outcomes", _Outcomes)
    acceptance = part("goal_acceptance", Acceptance)
    lifecycle = part("goal_acceptance_lifecycle", _Lifecycle)

    def is_current(instance: GoalRef | None) -> bool:
        return lifecycle is None or instance == lifecycle.goal_ref

    return Head(
        todos,
        objective if objective and objective.revisions and is_current(objective.owner_goal_ref) else None,
        outcomes.outcomes if outcomes and is_current(outcomes.goal_ref) else [],
        acceptance if acceptance and acceptance.enabled and is_current(acceptance.owner_goal_ref) else None,
        was_assigned=bool(objective or outcomes or acceptance),
        unreadable=unreadable,
    )
