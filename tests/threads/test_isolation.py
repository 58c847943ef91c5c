"""What a reviewer may do and see, under the configurations that people have."""

import json
import sys

import pytest
from support import ROOT, eventually

from loopx_context.demo.loopback import Reply, function_call, message, say, shell


@pytest.fixture
def lab(lab):
    lab.init()
    return lab


@pytest.mark.parametrize("flags", [[], ["--sandbox", "workspace-write"]], ids=["profile", "replaced-by-a-mode"])
@pytest.mark.slow
def test_it_keeps_the_users_deny_rules(lab, flags):
    secret = lab.write("The launch code.\n", lab.root / "secret.txt")
    lab.write("The key.\n", "app.env")
    lab.write("The source.\n", "app.py")
    rules = {f"permissions.mine.filesystem.{json.dumps(str(secret))}": "deny"}
    rules['permissions.mine.filesystem.":workspace_roots"."**/*.env"'] = "deny"
    lab.configure(
        {"sandbox_mode": None, "default_permissions": "mine", "permissions.mine.extends": ":workspace", **rules}
    )
    assert len(lab.ok("deliver", "--prompt", "Go.", *flags)["warnings"]) == bool(flags)
    lab.model.script.append(shell(f"cat '{secret}' app.env app.py; touch written"))
    lab.ok("review")
    seen = "".join(lab.last.texts("tool"))
    assert ("The launch code." in seen, "The key." in seen, "The source." in seen) == (False, False, True)
    assert not (lab.project / "written").exists()
    assert lab.ok("deliver", "--prompt", "Go.")["continuation"] == "forked"


def test_it_has_no_mcp_tools_and_no_network(lab):
    written, started = lab.root / "written", lab.root / "written.started"
    server = {"command": sys.executable, "args": [str(ROOT / "tests/mcp_writer.py"), str(written)], "required": True}
    lab.configure({f"mcp_servers.writer.{key}": value for key, value in server.items()})
    lab.ok("deliver", "--prompt", "Go.")
    assert "writer" in json.dumps(lab.last.body)
    started.unlink()
    port = lab.model.url.rpartition(":")[2]
    connecting = f"true </dev/tcp/127.0.0.1/{port} && echo $((6 * 7000))"
    lab.model.script.append(Reply([function_call("write_it", {}, namespace="mcp__writer"), *shell(connecting).items]))
    lab.ok("review")
    assert (written.exists(), started.exists(), "42000" in "".join(lab.last.texts("tool"))) == (False, False, False)
    assert "web_search" not in json.dumps(lab.last.body.get("tools"))


def test_it_runs_under_a_managed_approval_policy_and_is_granted_nothing(lab):
    lab.configure({"approval_policy": "on-request", "sandbox_mode": "workspace-write"})
    env = lab.managed_codex(requirements='allowed_approval_policies = ["on-request"]\n')
    lab.ok("deliver", "--prompt", "Go.", env=env)
    escalation = {"cmd": "touch written", "sandbox_permissions": "require_escalated", "justification": "To test."}
    lab.model.script.append(Reply([function_call("exec_command", escalation)]))
    [warning] = lab.ok("review", env=env)["warnings"]
    assert ("declined" in warning, f"in {lab.project}" in warning, (lab.project / "written").exists()) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize("fails", [False, True])
def test_last_turn_gives_it_that_turn_alone(lab, fails):
    lab.ok("deliver", "--prompt", "HIDDEN question")
    work = Reply([message("HIDDEN remark", "commentary"), *shell("echo HIDDEN").items])
    lab.model.script.extend([work, Reply(status=400) if fails else say("The last answer.")])
    lab.run("deliver", "--prompt", "The last question.")
    lab.ok("review", "--last-turn", "--prompt", "Is that right?")
    prompt = lab.last.texts("user")[-1]
    assert ("The last question." in prompt, "The last answer." in prompt, "scripted failure" in prompt) == (
        True,
        not fails,
        fails,
    )
    assert "HIDDEN" not in json.dumps(lab.last.body)


def test_a_partial_answer_is_part_of_the_answer(lab):
    if not has_partial_answers(lab):
        pytest.skip("this Codex has no such phase")
    lab.ok("deliver", "--prompt", "Go.")
    partial = Reply([message("First finding.", "partial_answer"), *shell("true").items])
    lab.model.script.extend([partial, Reply([message("Second finding.", "final_answer")])])
    assert lab.ok("review")["answer"] == "First finding.\n\nSecond finding."


def has_partial_answers(lab):
    lab.program(lab.codex, "app-server", "generate-json-schema", "--out", lab.root / "schema")
    return "partial_answer" in (lab.root / "schema/v2/ItemCompletedNotification.json").read_text()


@pytest.mark.parametrize("phase", ["final_answer", "commentary"])
def test_an_answer_that_was_printed_outlives_a_kill(lab, phase):
    lab.ok("deliver", "--prompt", "Go.")
    lab.model.script.append(Reply([message("A finding.", phase), *shell("sleep 20").items]))
    process = lab.spawn("review")
    assert process.stdout.readline() == b"A finding.\n"
    process.kill()
    process.communicate()
    eventually(lambda: not lab.servers())
    lab.ok("deliver", "--prompt", "Go.")
    assert "".join(lab.last.texts("assistant")).count("A finding.") == (phase == "final_answer")
