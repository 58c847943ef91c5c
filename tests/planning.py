"""Plans, and the ways in which an agent writes them."""

import json
import shlex

from support import CODE_MODE_MODEL, COMPACTS

from loopx_context.demo.loopback import Reply, function_call, say, shell

PATTERN = "docs/plans/*.md"
AUTH, BILLING, SEARCH = (f"docs/plans/{name}.md" for name in ("auth", "billing", "search"))
CONSTITUTION = ".specify/memory/constitution.md"
APPROVED = "loopx:approved-plan"


def plan(topic, done=False):
    box = "x" if done else " "
    return f"# {topic}\n\n" + "".join(f"- [{box}] Step {number} of {topic}.\n" for number in range(30))


def follow(user, *names):
    for name in names:
        user.write(plan(name), name)
    return user.ok("goal", "follow", PATTERN)


def add_feature(user, name, done=False):
    """A Spec Kit feature. Returns the names of its documents."""
    paths = [f"specs/{name}/{file}.md" for file in ("spec", "plan", "tasks")]
    for path in paths:
        user.write(plan(path, done), path)
    return set(paths)


def pointer(feature):
    return json.dumps({"feature_directory": f"specs/{feature}"})


def adding(path, text):
    return (
        f"*** Begin Patch\n*** Add File: {path}\n"
        + "".join(f"+{line}\n" for line in text.splitlines())
        + "*** End Patch"
    )


def patch(text, **options):
    return shell(f"apply_patch <<'EOF'\n{text}\nEOF", **options)


def cell(source, tokens=10):
    call_id = function_call("exec", {})["call_id"]
    return Reply([{"type": "custom_tool_call", "name": "exec", "input": source, "call_id": call_id}], tokens)


# Each gives the model to use, and a reply that writes a file and then makes Codex compact.
WAYS_TO_WRITE = {
    "redirection": lambda path, text: ("scripted", shell(f"printf %s {shlex.quote(text)} > {path}", tokens=COMPACTS)),
    "patch-in-the-shell": lambda path, text: ("scripted", patch(adding(path, text), tokens=COMPACTS)),
    "patch-in-a-cell": lambda path, text: (
        CODE_MODE_MODEL,
        cell(f"await tools.apply_patch({json.dumps(adding(path, text))})", COMPACTS),
    ),
}


def turn_in_mode(codex, thread, prompt, mode, model="scripted"):
    return codex.turn_in_mode(thread, prompt, mode, model)


def proposal(text, tokens=10):
    return say(f"Here it is.\n<proposed_plan>\n{text}</proposed_plan>\n", tokens)


def propose(lab, codex, thread, text, tokens=10):
    lab.model.script.append(proposal(text, tokens))
    turn_in_mode(codex, thread, "Make a plan.", "plan")


def approve(codex, thread):
    return turn_in_mode(codex, thread, "Implement the plan.", "default")


def spawn(inherit=False):
    arguments = {"message": f"Help with {SEARCH}.", "fork_context": inherit}
    return Reply([function_call("spawn_agent", arguments, namespace="multi_agent_v1")])


def fork(codex, thread):
    return codex.call("thread/fork", dict, threadId=thread, excludeTurns=True)["thread"]["id"]
