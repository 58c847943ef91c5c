"""Looking at installed hooks, for the tests of `install` and `doctor`."""

import json

from loopx_context.codex.hooks import definitions


def foreign(name):
    return {"type": "command", "command": f"echo {name}"}


def states(lab):
    hooks = [hook for hook in lab.listed_hooks() if not definitions.is_our_command(hook.command)]
    return {hook.command: (hook.trust_status, hook.enabled) for hook in hooks}


def problems(lab, *flags):
    result = lab.run("doctor", "--json", *flags)
    found = [finding for finding in json.loads(result.stdout)["findings"] if finding["level"] == "problem"]
    assert result.returncode == bool(found)
    assert all(finding["fix"] for finding in found)
    return " | ".join(finding["message"] for finding in found)
