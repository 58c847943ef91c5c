"""LoopX files in the shapes that LoopX 2.1.1 writes, with invented content."""

import hashlib
import json

STATE_FILE = ".loopx/goals/atlas/ACTIVE_GOAL_STATE.md"
HEAD = (
    '---\nstatus: active\nobjective: "Redraw the atlas"\n---\n\n'
    "# Atlas\n\n## Odd section\n\n<!-- a comment -->\nKeep every river.\n\n"
)
TAIL = "## Stop\n\n- STOP before printing.\n"


def region(heading, role, rows, revision=1):
    return (
        f"## {heading}\n<!-- loopx:todo-region-v0 role={role} begin -->\n"
        f"<!-- loopx:todo-section-projection-v0 role={role} provider_revision=file:{revision}:a records_sha256=c -->\n"
        f"\n{rows}<!-- loopx:todo-region-v0 role={role} end -->\n"
    )


def goal_file(revision=1, note="Half%20done%3B%20%E5%B7%9D"):
    agent = (
        "- [ ] [P0] Trace the coast\n"
        f"  <!-- loopx:todo todo_id=todo_a1 status=blocked task_class=x"
        f" claimed_by=ada note={note} updated_at={revision} -->\n"
        "- [x] Ink the legend\n  <!-- loopx:todo todo_id=todo_b2 status=done evidence=proof.png new_key=kept -->\n"
    )
    return HEAD + region("User Todo", "user", "", revision) + region("Agent Todo", "agent", agent, revision) + TAIL


def row(root, goal="atlas", **fields):
    return {"id": goal, "repo": str(root), "state_file": f".loopx/goals/{goal}/ACTIVE_GOAL_STATE.md", **fields}


def registry(*rows):
    return json.dumps({"schema_version": "0.1", "goals": rows})


def envelope(*rows):
    payload = {"schema_version": "0.2", "goals": rows}
    canonical = json.dumps(payload, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    digest = f"sha256:{hashlib.sha256(canonical).hexdigest()}"
    return json.dumps([{"schema_version": "loopx_project_registry_envelope_v2", "payload_sha256": digest}, payload])
