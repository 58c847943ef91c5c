"""The patches that a walk's model makes to its own plan."""

import itertools
import json

from planning import cell
from support import CODE_MODE_MODEL
from walk_tools import touching

from loopx_context.demo.loopback import Reply, function_call

PATCHING_MODEL = "gpt-5.5"  # It calls `apply_patch` directly.
KINDS = {"exact": 12, "indented": 1, "ambiguous": 2, "computed": 2, "failing": 1}
TWIN = "Checked.\n"  # A line that the plan may have many times.


def hunk(rng, lines, kind):
    """A hunk, and what Codex makes of it: the line that it replaces, and the lines that it puts there."""
    task, note = rng.choice([line for line in lines if line.startswith("- [")]), f"Note {rng.randrange(10**6)}"
    if kind == "ambiguous" and lines.count(TWIN) > 1:
        return f"@@\n {TWIN}+{note}\n", (TWIN, [TWIN, f"{note}\n"])
    if kind == "ambiguous":
        return f"@@\n {task}+{TWIN}+{TWIN}", (task, [task, TWIN, TWIN])
    is_tick = "[ ]" in task and rng.random() < 0.7
    new = [task.replace("[ ]", "[x]")] if is_tick else [task, f'{note}: it\'s "done" \\ é.\n']
    if is_tick or kind == "indented":
        return f"@@\n-{'  ' * (kind == 'indented')}{task}+{'+'.join(new)}", (task, new)
    return f"@@\n {task}+{new[1]}", (task, new)


def changed(lines, changes):
    for old, new in changes:
        if old in lines:
            at = lines.index(old)
            lines = lines[:at] + new + lines[at + 1 :]
    return lines


def patches(plan, rng, kinds, first):
    """A patch of each kind. A failing one changes the plan, and then cannot write its next file."""
    texts, changes = [], []
    for kind in kinds:
        body, change = hunk(rng, changed(plan.lines, changes), kind)
        path = rng.choice([plan.name, plan.folder / plan.name])
        last = f"*** Add File: {plan.name}/impossible\n+\n" if kind == "failing" else ""
        texts.append(f"*** Begin Patch\n{'' if texts else first}*** Update File: {path}\n{body}{last}*** End Patch")
        changes.append(change)
    for count in range(len(changes)):  # Codex may run the calls of a response in any order.
        for some in itertools.permutations(changes, count + 1):
            plan.expect(changed(plan.lines, some))
    return texts


def expression(rng, text, kind):
    if kind != "computed":
        return rng.choice([json.dumps(text), "`" + text.replace("\\", "\\\\") + "`"])
    if rng.random() < 0.5:
        return f"{json.dumps(text[:30])} + {json.dumps(text[30:])}"
    return json.dumps(text.replace("\n+", "\n+?")) + r'.replaceAll("\n+?", "\n+")'  # The literal is a patch too.


def patching(plan, rng, kinds, model, mark, tokens):
    """A response with a patch of each kind. It shows that it ran by a command, or by adding the file `mark`."""
    commands = [{"cmd": touching(mark), "login": False}] * (rng.random() < 0.3)
    texts = patches(plan, rng, kinds, "" if commands else f"*** Add File: {mark}\n+\n")
    if model == CODE_MODE_MODEL:
        source = [f"await tools.exec_command({json.dumps(each)});" for each in commands]
        source += [f"await tools.apply_patch({expression(rng, *each)});" for each in zip(texts, kinds, strict=True)]
        return cell("\n".join(source), tokens)
    calls = [{**cell(text).items[0], "name": "apply_patch"} for text in texts]
    return Reply([function_call("exec_command", each) for each in commands] + calls, tokens)
