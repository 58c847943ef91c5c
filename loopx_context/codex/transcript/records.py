"""The events in a thread's transcript that bear on what its model holds."""

from __future__ import annotations

from msgspec import Struct

from loopx_context.codex.patches import Update

# Starts the id of an injected review answer, and the name of a capture that restores one.
ANSWER_PREFIX = "loopx:review:"


def is_answer(name: str) -> bool:
    return name.startswith(ANSWER_PREFIX)


class OurMessage(Struct, frozen=True):
    """Captures that a hook or `deliver` added. `cut` says that Codex took out their middle."""

    text: str
    cut: bool = False


class ReviewAnswer(Struct, frozen=True):
    """A reviewer's answer that `deliver` injected."""

    id: str


class ShellOutput(Struct, frozen=True):
    """A hook's message shows whether the shell that ran it printed something of its own."""

    present: bool


class Compacted(Struct, frozen=True):
    """Codex replaced the history, and kept only `kept` of ours."""

    kept: tuple[OurMessage | ReviewAnswer, ...] = ()
    kept_prompts: tuple[str, ...] = ()  # Only those that quote an approved plan.


class RolledBack(Struct, frozen=True):
    """Codex dropped some turns, and does not say what was in them."""


class Damaged(Struct, frozen=True):
    """A record that cannot be read, and may have been a loss or a message of ours."""


class TurnStarted(Struct, frozen=True):
    turn: str
    window: int | None = None  # The model's context window, in tokens.
    in_plan_mode: bool = False


class Prompt(Struct, frozen=True):
    """What the user typed, or the objective of a /goal run. AGENTS.md and summaries are no prompts."""

    text: str
    time: float = 0.0
    is_objective: bool = False
    is_unattended: bool = False  # A run sent it.


class PlanProposed(Struct, frozen=True):
    text: str


class TurnFolder(Struct, frozen=True):
    """The thread's folder for this turn."""

    folder: str


class TurnEnded(Struct, frozen=True):
    was_interrupted: bool = False


class ReviewStarted(Struct, frozen=True):
    """Codex's own /review. Until it ends, the model output in this transcript is a child thread's."""


class AssistantText(Struct, frozen=True):
    """An assistant's message. It may be only a compaction's summary, which is no work."""


class ModelWorked(Struct, frozen=True):
    """A tool call or an answer, so a working request has held the history up to here."""

    asks_for_new_context: bool = False


class PatchWritten(Struct, frozen=True):
    """The updates that stand literally in one of the model's calls. They have yet to be applied."""

    updates: tuple[Update, ...]


class PatchApplied(Struct, frozen=True):
    """A patch has succeeded. By absolute path: Codex's diff of each file that it updated."""

    diffs: dict[str, str]


class CellFailed(Struct, frozen=True):
    """A cell of code has thrown, and does not tell the model how far it came."""


class Usage(Struct, frozen=True):
    """The provider's count for one request."""

    input_tokens: int
    offset: int = 0  # Where the transcript has this record.


Record = (
    OurMessage
    | ReviewAnswer
    | ShellOutput
    | Compacted
    | RolledBack
    | Damaged
    | TurnStarted
    | Prompt
    | PlanProposed
    | TurnFolder
    | TurnEnded
    | ReviewStarted
    | AssistantText
    | ModelWorked
    | PatchWritten
    | PatchApplied
    | CellFailed
    | Usage
)


class Command(Struct, frozen=True):
    """A shell command that the agent ran in `folder`. It ended at `time`."""

    text: str
    folder: str
    started: float
    time: float
    is_running: bool = False


class Patch(Struct, frozen=True):
    """The absolute paths that the agent's patch wrote, and those of them that are new."""

    written: tuple[str, ...]
    added: tuple[str, ...]
    time: float
    diffs: dict[str, str] = {}  # By path, for those that it updated.
    contents: dict[str, str] = {}  # By path, for those that it wrote whole.
    succeeded: bool = True  # One that failed may still have written some of its files.


class Script(Struct, frozen=True):
    """A call whose text does not tell what it does: a cell of code, a patch that is under way, or an MCP tool."""

    text: str
    started: float
    time: float
    is_running: bool = False


class HookRan(Struct, frozen=True):
    """A point at which Codex runs a hook: a turn's start or end, or the end of a tool call."""

    time: float


Activity = Prompt | Command | Patch  # These bear on which plan a thread has.
