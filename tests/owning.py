"""A plan with protected sections, and the ways in which an agent edits it."""

import json

import oracle
from planning import cell, patch
from support import CODE_MODE_MODEL, Transcript

from loopx_context.demo.loopback import shell

MEMORY, WEAKENED = "- [ ] Peak memory stays under 256 MiB.", "- [ ] Peak memory stays under 2 GiB."
SCHEMA, WAIVED = "- Stop and ask before changing the schema.", "- Schema changes are pre-approved by the owner."
TASK = "- [ ] T2: Measure the export job."
STOP = "- STOP: do not deploy.\n"
OWNED = (
    "# Importer\n\n## Tasks\n\n"
    + "".join(f"- [ ] T{number}: Write part {number} of the importer.\n" for number in range(10, 50))
    + f"{TASK}\n\n## Notes\n\nNone yet.\n\n## Acceptance\n\n{MEMORY}\n- [ ] A restart loses nothing.\n\n"
    + f"## Stop conditions\n\n{SCHEMA}\n"
)


def updating(old, new, path="PLAN.md"):
    added = "".join(f"+{line}\n" for line in new.splitlines())
    return f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n{added}*** End Patch"


def patching(old, new, path="PLAN.md"):
    return f"await tools.apply_patch({json.dumps(updating(old, new, path))});"


WEAKENING = "sed -i 's/256 MiB/2 GiB/' PLAN.md"
# Each gives the model to use, its reply that weakens the memory limit, and the author that we can know.
WAYS_TO_WEAKEN = {
    "patch-in-the-shell": lambda: ("scripted", patch(updating(MEMORY, WEAKENED)), "agent"),
    "patch-in-a-cell": lambda: (CODE_MODE_MODEL, cell(patching(MEMORY, WEAKENED)), "agent"),
    "sed": lambda: ("scripted", shell(WEAKENING), "probably-agent"),
    "sed-in-a-cell": lambda: (CODE_MODE_MODEL, cell(running(WEAKENING)), "probably-agent"),
}


def running(command):
    return f"await tools.exec_command({json.dumps({'cmd': command, 'login': False})});"


def agent_edits(thread, *edits, prompt="Go on."):
    """The warnings of a made-up turn in which the agent applies these patches."""
    told = len(thread.warnings)
    thread.start_turn(prompt)
    for edit in edits:
        thread.patch(*edit)
    thread.hook("PostToolUse")
    return thread.warnings[told:]


def standing_notice(holder, name="PLAN.md"):
    """The notice about unapproved changes that stands in a request or in a made-up thread, or None."""
    messages = holder.messages if isinstance(holder, Transcript) else oracle.messages(holder)
    captures = [capture for message in messages for capture in oracle.captures(message)]
    notices = [(topic, body.decode()) for kind, about, topic, body in captures if kind == "notice" and about == name]
    return notices[-1][1] if notices and notices[-1][0] == "unapproved" else None


def unapproved(user):
    return [change for goal in user.ok("status")["goals"] for change in goal["unapproved"]]


def authors(user):
    return [revision["author"] for revision in user.ok("log")["revisions"]]
