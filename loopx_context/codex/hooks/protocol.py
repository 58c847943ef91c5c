"""What Codex gives a hook on stdin, and what it accepts on stdout."""

import json
import re

import msgspec
from msgspec.structs import replace

from loopx_context.codex.thread_state import Call, Occasion
from loopx_context.codex.transcript.records import Activity, Command, Patch, Prompt
from loopx_context.system import ospath

SESSION_START = "SessionStart"
PROMPT = "UserPromptSubmit"
GUARD = "PreToolUse"
TOOL = "PostToolUse"
STOP = "Stop"
COMPACTED = "PostCompact"
SUBAGENT_START = "SubagentStart"
OCCASIONS: dict[str, Occasion] = {
    SESSION_START: "start",
    PROMPT: "prompt",
    TOOL: "tool",
    COMPACTED: "compaction",
    SUBAGENT_START: "start",
    GUARD: "guard",
    STOP: "stop",
}
EVENTS = tuple(OCCASIONS)
NEEDED_EVENTS = tuple(event for event in EVENTS if event not in (GUARD, STOP))  # Release 0.1.0 installed only these.

NEW_CONTEXT_TOOL = "new_context"  # With Codex's `token_budget` on, a model resets its own context with this.
UPDATE_GOAL_TOOL = "update_goal"  # A model ends a /goal run with this.
PLAIN_OPENING = "From loopx-context:\n"
PLAIN_CLOSING = "End of loopx-context."

_USUAL_COMMAND_SECONDS = 10.0  # A hook is not told when a command started.
_PATCHED_FILE = r"(?m)^\*\*\* (Add File|Update File|Move to): (.+)$"


class Event(msgspec.Struct, frozen=True):
    name: str = msgspec.field(name="hook_event_name")
    cwd: str | None = None  # The thread's folder; but in a tool's hook, that call's `workdir`.
    transcript_path: str | None = None  # None in an ephemeral thread.
    session_id: str | None = None  # The parent's, in a subagent.
    agent_id: str | None = None
    turn_id: str | None = None
    source: str | None = None
    trigger: str | None = None
    tool_name: str | None = None
    tool_input: object = None
    prompt: str | None = None

    @property
    def thread(self) -> str:
        return self.agent_id or self.session_id or ""

    def call(self, now: float) -> Call:
        follows_compaction = self.name == SESSION_START and self.source == "compact"
        status = self.tool_input.get("status") if isinstance(self.tool_input, dict) else None
        return Call(
            "recovery" if follows_compaction else OCCASIONS[self.name],
            turn=self.turn_id or None,
            subagent=bool(self.agent_id),
            manual_compaction=self.trigger == "manual",
            asks_for_new_context=self.name == TOOL and self.tool_name == NEW_CONTEXT_TOOL,
            completes_goal=self.name == GUARD and self.tool_name == UPDATE_GOAL_TOOL and status == "complete",
            activity=self._activity(now),
            carrier=self.name,
            caller=(self.session_id, self.agent_id),
        )

    def _activity(self, now: float) -> Activity | None:
        if self.prompt is not None:
            return Prompt(self.prompt, now)
        text = self.tool_input.get("command") if isinstance(self.tool_input, dict) else None
        if not isinstance(text, str) or self.name == GUARD:  # That call has done nothing yet.
            return None
        if self.tool_name != "apply_patch":
            return Command(ospath.with_slashes(text), self.cwd or "", now - _USUAL_COMMAND_SECONDS, now)
        changes = [(kind, ospath.join(self.cwd or "", path)) for kind, path in re.findall(_PATCHED_FILE, text)]
        added = tuple(path for kind, path in changes if kind != "Update File")
        return Patch(tuple(path for _, path in changes), added, now)


def parse(stdin: bytes) -> Event | None:
    """None for an event that is not one of ours."""
    try:
        event = msgspec.json.decode(stdin.decode(errors="replace"), type=Event)
    except msgspec.ValidationError:
        return None
    cwd, transcript = (path and ospath.spelled(path) for path in (event.cwd, event.transcript_path))
    return replace(event, cwd=cwd, transcript_path=transcript) if event.name in OCCASIONS else None


def reply(event: str, context: str, warning: str, denial: str | None = None) -> bytes:
    """ASCII JSON, or nothing: an empty context would still add a message."""
    fields: dict[str, object] = {}
    specific = {"additionalContext": context} if context else {}
    if denial:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": denial}
    if specific:
        fields["hookSpecificOutput"] = {"hookEventName": event, **specific}
    if warning:
        fields["systemMessage"] = warning
    return json.dumps(fields).encode() if fields else b""


def plain_reply(context: str) -> bytes:
    """For a shell that prints something first, after which Codex takes all output as text for the model.

    Two lines mark our part. The first also keeps the output from starting with "[", which Codex refuses.
    """
    return f"\n{PLAIN_OPENING}{context}\n{PLAIN_CLOSING}\n".encode() if context else b""
