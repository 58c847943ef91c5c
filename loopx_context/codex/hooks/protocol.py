"""What Codex gives a hook on stdin, and what it accepts on stdout."""

from __future__ import annotations

import os

from loopx_context import fastjson

SESSION_START = "SessionStart"
PROMPT = "UserPromptSubmit"
TOOL = "PostToolUse"
COMPACTED = "PostCompact"
SUBAGENT_START = "SubagentStart"
EVENTS = (SESSION_START, PROMPT, TOOL, COMPACTED, SUBAGENT_START)


class Event:
    def __init__(self, stdin: bytes) -> None:
        fields = fastjson.loads(stdin.decode(errors="replace"))

        def text(name: str) -> str:
            return str(fields.get(name) or "")

        self.name = text("hook_event_name")
        self.cwd = text("cwd") or os.getcwd()
        self.transcript = text("transcript_path")  # Empty in an ephemeral thread.
        self.session = text("session_id")  # The parent's, in a subagent.
        self.agent = text("agent_id")
        self.turn = text("turn_id")
        self.after_compaction = self.name == SESSION_START and text("source") == "compact"
        self.manual = text("trigger") == "manual"
        self.starts = self.name in (SESSION_START, SUBAGENT_START)

    @property
    def thread(self) -> str:
        return self.agent or self.session


def reply(event: str, context: str, warning: str) -> bytes:
    """ASCII JSON, or nothing: an empty context would still add a message."""
    fields: dict[str, object] = {}
    if context:
        fields["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": context}
    if warning:
        fields["systemMessage"] = warning
    return fastjson.dumps(fields).encode() if fields else b""


def codex_home() -> str:
    """As Codex spells it in the keys of hook trust: it resolves links only in CODEX_HOME."""
    named = os.environ.get("CODEX_HOME")
    return os.path.realpath(named) if named else os.path.abspath(os.path.expanduser("~/.codex"))


def configured_window() -> int | None:
    """The context window in the user's config.toml, for threads whose transcript cannot tell."""
    try:
        with open(f"{codex_home()}/config.toml", "rb") as file:
            config = file.read()
        if b"model_context_window" not in config:
            return None
        import tomllib

        return int(tomllib.loads(config.decode())["model_context_window"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
