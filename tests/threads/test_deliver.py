"""`deliver`, with and without a turn, on the real Codex."""

import json
import os
import pty
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import oracle
import pytest
from support import COMPACTS, PLAN, PROGRAM, eventually

import loopx_context
from loopx_context.codex.server import recorded
from loopx_context.codex.server.rpc import Client
from loopx_context.codex.server.transport import Stdio
from loopx_context.demo.loopback import Reply, function_call, message, say, shell
from loopx_context.errors import ContextError

ESCALATION = {"cmd": "touch ../outside", "sandbox_permissions": "require_escalated", "justification": "To test."}


def summary(report):
    return [report["continuation"], *((row["kind"], row["reason"]) for row in report["captures"])]


def test_deliver_sends_only_what_is_missing_and_runs_no_turn(lab):
    lab.register()
    config = (lab.codex_home / "config.toml").read_bytes()
    first = lab.ok("deliver", "--context-delivery", "native")
    assert summary(first) == ["started", ("full", "cold")]
    assert summary(lab.ok("deliver")) == ["resumed", ("reuse", "unchanged")]
    lab.edit()
    edit = lab.ok("deliver")
    assert summary(edit) == ["resumed", ("delta", "changed")]
    assert (lab.model.requests, lab.servers()) == ([], [])
    with lab.driver() as codex:
        codex.call("thread/resume", object, threadId=first["thread"])
        codex.turn(first["thread"])
        codex.compact(first["thread"])
    lab.assert_holds("full", "delta")
    assert [len(text.encode()) for text in oracle.messages(lab.last)] == [
        r["captures"][0]["bytes"] for r in (first, edit)
    ]
    assert summary(lab.ok("deliver")) == ["resumed", ("full", "compacted")]
    text = lab.run("deliver").stdout.decode()
    assert f"reuse (unchanged), 0 bytes, revision {oracle.digest(lab.plan.encode())}" in text
    assert f"codex resume {first['thread']}" in text
    assert lab.run("decode", str(lab.transcript(first["thread"]))).stdout.decode() == lab.plan
    assert (lab.codex_home / "config.toml").read_bytes() == config


@pytest.mark.slow
def test_deliver_does_not_make_codex_trust_the_project(lab):
    lab.configure({f"projects.{json.dumps(str(lab.project))}.trust_level": None})
    lab.register()
    config = (lab.codex_home / "config.toml").read_bytes()
    for command in ("deliver", "review", "deliver"):
        lab.ok(command, "--prompt", "Go.")
    assert (lab.codex_home / "config.toml").read_bytes() == config


def test_a_path_is_registered_and_off_starts_nothing(lab):
    lab.write(PLAN)
    no_codex = {"CODEX_BIN": "/no/codex"}
    assert "PLAN.md" in lab.ok("deliver", "PLAN.md", "--context-delivery", "off", env=no_codex)["goals"][0]["read"]
    assert lab.error("deliver")["error"] == "no_goal"
    assert summary(lab.ok("deliver", "PLAN.md")) == ["started", ("full", "cold")]
    [line] = lab.run("deliver", "--context-delivery=off", env=no_codex).stdout.decode().splitlines()
    assert lab.program("bash", "-c", line.partition("with: ")[2] + " --all").stdout.decode() == PLAN


def test_a_registered_path_is_not_registered_again(lab):
    lab.register()
    registry = Path(lab.state.path("registry.json"))
    os.utime(registry, (0, 0))
    result = lab.run("deliver", "./PLAN.md")
    assert (result.returncode, result.stderr, registry.stat().st_mtime) == (0, b"", 0)
    lab.write("Another plan.\n", "OTHER.md")
    assert b"registered OTHER.md" in lab.run("deliver", "OTHER.md").stderr


def test_bad_input_is_an_error_before_any_turn(lab):
    lab.register()
    assert lab.error("deliver", "--thread", "00000000-0000-0000-0000-000000000000")["error"] == "unknown_thread"
    assert lab.error("deliver", "--thread", "nonsense")["error"] == "unknown_thread"
    assert lab.error("deliver", "--prompt", " ")["error"] == "usage"
    assert lab.error("deliver", "--prompt", "-", stdin=b"\xff")["error"] == "bad_encoding"
    with lab.driver() as codex:
        codex.turn(elsewhere := codex.new_thread(cwd=str(lab.home)))
    assert lab.error("deliver", "--thread", elsewhere)["error"] == "other_project"
    (lab.project / "PLAN.md").unlink()
    assert lab.error("deliver", "--prompt", "Go.")["error"] == "missing"
    assert len(lab.model.requests) == 1


@pytest.mark.slow
def test_an_active_native_goal_starts_no_turn(lab):
    lab.register()
    with lab.driver() as codex:
        thread = codex.new_thread()
        codex.call("thread/goal/set", object, threadId=thread, objective="Keep going.", status="active")
        eventually(lambda: lab.model.requests)
    before = len(lab.model.requests)
    assert summary(lab.ok("deliver", "--thread", thread)) == ["resumed", ("full", "cold")]
    assert len(lab.model.requests) == before
    lab.ok("review", "--thread", thread, "--prompt", "Check.")
    fork = lab.ok("deliver", "--prompt", "Go.")["thread"]
    assert len(lab.model.requests) == before + 2
    with lab.driver() as codex:
        assert codex.call("thread/goal/get", dict, threadId=fork)["goal"]["status"] == "active"


@pytest.mark.parametrize(
    "start",
    [
        {"sandbox": "read-only", "approvalPolicy": "untrusted"},
        {"sandbox": "workspace-write", "model": "other", "config": {"model_reasoning_effort": "high"}},
        {
            "sandbox": "workspace-write",
            "config": {"sandbox_workspace_write": {"writable_roots": ["/opt"], "exclude_slash_tmp": True}},
        },
        {
            "permissions": ":workspace",
            "approvalPolicy": {"granular": {"mcp_elicitations": True, "rules": False, "sandbox_approval": True}},
        },
        {"permissions": "narrow"},
    ],
    ids=["read-only", "workspace", "roots", "profile", "custom-profile"],
)
def test_resume_and_fork_keep_a_threads_settings(lab, start):
    lab.init()
    if start.get("permissions") == "narrow":
        profile = {'permissions.narrow.filesystem.":root"': "read", 'permissions.narrow.filesystem."/opt"': "write"}
        lab.configure({"sandbox_mode": None, "default_permissions": ":danger-full-access", **profile})
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread(**start))

    def last_context(thread):
        records = [json.loads(line) for line in lab.transcript(thread).read_bytes().splitlines()]
        context = [record["payload"] for record in records if record["type"] == "turn_context"][-1]
        return [context.get(key) for key in ("model", "effort", "cwd", "approval_policy", "permission_profile")]

    original = last_context(thread)
    lab.configure({"sandbox_workspace_write.network_access": True})
    lab.ok("deliver", "--thread", thread)
    lab.ok("deliver", "--thread", thread, "--prompt", "Go.")
    assert last_context(thread) == original
    lab.ok("thread", "use", thread)
    fork = lab.ok("thread", "fork")["thread"]
    lab.ok("deliver", "--prompt", "Go.")
    assert last_context(fork) == original


def test_flags_set_the_model_sandbox_and_approval_policy(lab):
    lab.init()
    thread = lab.ok("deliver", "--prompt", "Go.", "-m", "small", "-s", "read-only", "-a", "on-request")["thread"]
    last = recorded.settings(str(lab.transcript(thread)))
    assert (lab.last.body["model"], last.sandbox.mode, last.approval_policy) == (
        "small",
        "read-only",
        "on-request",
    )
    assert lab.ok("deliver", "--new", "--prompt", "Go.")["thread"] != thread
    assert lab.last.body["model"] == "scripted"


@pytest.mark.parametrize("hooks", ["none", "installed", "untrusted", "foreign"])
@pytest.mark.slow
def test_a_turn_keeps_one_copy_through_compactions(lab, hooks):
    lab.register()
    if hooks in ("installed", "untrusted"):
        lab.ok("install", "--yes")
    if hooks == "untrusted":
        lab.change_hooks(lambda _, handler: handler.update(timeout=21), trust=False)
    if hooks == "foreign":
        lab.hooks_file.write_text(
            json.dumps({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo in-json"}]}]}})
        )
        with (lab.codex_home / "config.toml").open("a") as config:
            config.write('hooks.UserPromptSubmit = [{hooks = [{type = "command", command = "echo in-toml"}]}]\n')
        lab.trust_all_hooks()
    for command, continuation in (
        ("deliver", "started"),
        ("deliver", "resumed"),
        ("review", None),
        ("deliver", "forked"),
    ):
        lab.model.script.extend([shell("true", tokens=COMPACTS), say("The answer.")])
        report = lab.ok(command, "--prompt", "-", stdin="続けて".encode())
        assert (report["answer"], report.get("continuation")) == ("The answer.", continuation)
    assert len(lab.model.requests) == 12
    assert "続けて" in lab.model.work[0].texts("user")
    for request in lab.model.work:
        lab.assert_holds("full", request=request)
    assert ({"in-json", "in-toml"} <= set(lab.model.work[0].texts())) == (hooks == "foreign")


def test_the_answer_streams_to_stdout_as_text(lab):
    lab.init()
    lab.model.script.append(Reply([message("Looking.", "commentary"), message("[red]Done\x1b[2J.", "final_answer")]))
    assert lab.run("deliver", "--prompt", "Go.").stdout == b"Looking.\n[red]Done\\x1b[2J.\n"


def test_a_failed_turn_gives_codexs_reason(lab):
    lab.init()
    lab.model.script.append(Reply(status=400))
    error = lab.error("deliver", "--prompt", "Go.")
    assert error["error"] == "turn_failed"
    assert "a scripted failure" in error["problem"]
    assert error["fix"]


def test_requests_are_declined_without_a_terminal(lab):
    lab.init()
    tool = {"type": "function", "name": "lookup", "description": "Looks up.", "inputSchema": {"type": "object"}}
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread(dynamicTools=[tool], sandbox="read-only", approvalPolicy="on-request"))
    lab.model.script.extend([Reply([function_call("exec_command", ESCALATION)]), Reply([function_call("lookup", {})])])
    result = lab.run("deliver", "--thread", thread, "--prompt", "Go.")
    assert (result.returncode, result.stdout, result.stderr.count(b"declined")) == (0, b"Done.\n", 2)
    assert not (lab.root / "outside").exists()


def test_a_declined_patch_and_a_retried_request_are_named(lab):
    lab.init()
    lab.configure({"model_providers.loopback.stream_max_retries": 1})
    patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: new.txt\n+text\n*** End Patch\nEND"
    lab.model.script.extend([shell(patch), Reply(status=500)])
    declined, retried = lab.ok("deliver", "--prompt", "Go.", "-s", "read-only", "-a", "on-request")["warnings"]
    assert declined.startswith(f"declined Codex's request to change {lab.project}/new.txt")
    assert retried.startswith("Codex is trying again")
    assert not (lab.project / "new.txt").exists()


@pytest.mark.parametrize(("answer", "granted"), [(b"y\n", True), (b"n\n", False)])
def test_approvals_are_put_to_the_user_on_a_terminal(lab, answer, granted):
    lab.init()
    lab.model.script.append(Reply([function_call("exec_command", ESCALATION)]))
    ours, theirs = pty.openpty()
    argv = [PROGRAM, "deliver", "--prompt", "Go.", "-s", "read-only", "-a", "on-request"]
    with subprocess.Popen(argv, cwd=lab.project, env=lab.env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        while b"[y/N]" not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, answer)
    os.close(ours)
    assert b"touch ../outside" in screen
    assert (process.returncode, (lab.root / "outside").exists()) == (0, granted)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_turn_and_the_server(lab, number):
    lab.register()
    release = threading.Event()
    lab.model.script.append(lambda _: release.wait(60) and say())
    process = lab.spawn("deliver", "--prompt", "Go.", "--json")
    eventually(lambda: lab.model.requests)
    process.send_signal(number)
    stdout, _ = process.communicate(timeout=60)
    release.set()
    assert (process.returncode, json.loads(stdout)["error"]) == (130, "interrupted")
    eventually(lambda: not lab.servers())
    report = lab.ok("deliver")
    assert summary(report) == ["resumed", ("reuse", "unchanged")]
    assert b"turn_aborted" in lab.transcript(report["thread"]).read_bytes()


def test_delivers_at_once_share_one_thread_and_one_capture(lab):
    lab.register()
    processes = [lab.spawn("deliver", "--json") for _ in range(4)]
    reports = [json.loads(process.communicate()[0]) for process in processes]
    assert len({report["thread"] for report in reports}) == 1
    assert sorted(report["captures"][0]["kind"] for report in reports) == ["full", "reuse", "reuse", "reuse"]


def test_a_thread_that_another_process_holds_is_named(lab):
    lab.register()
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread())
        error = lab.error("deliver", "--thread", thread)
    assert error["error"] == "thread_locked"


def test_overload_is_retried(lab):
    lab.register()
    lab.ok("deliver", "--prompt", "Go.", env=lab.faulty_codex("overload", "thread/inject_items"))
    lab.assert_holds("full")


def test_success_is_reported_only_from_the_transcript(lab):
    lab.register()
    error = lab.error("deliver", "--prompt", "Go.", env=lab.faulty_codex("pretend", "thread/inject_items"))
    assert (error["error"], lab.model.requests) == ("unknown_injection", [])


def test_a_silent_server_times_out_and_is_ended(lab):
    program = lab.faulty_codex("swallow", "thread/start")["CODEX_BIN"]
    server = Stdio([program, "app-server"], str(lab.project), lab.env)
    with Client(server, timeout=5) as client, pytest.raises(ContextError, match="did not answer thread/start"):
        client.call("thread/start", object)
    eventually(lambda: not lab.servers())


def test_the_python_api_delivers(lab, monkeypatch):
    lab.register()
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    assert loopx_context.deliver(lab.project, prompt="Go.")["answer"] == "Done."
    report = loopx_context.deliver(lab.project)
    assert type(report) is dict
    assert report == lab.ok("deliver")
    assert loopx_context.decode(lab.last.messages) == PLAN


def test_a_hooks_warning_is_in_the_report(lab):
    lab.register()
    lab.model.script.append(shell("printf '\\377' > PLAN.md"))
    [warning] = lab.ok("deliver", "--prompt", "Go.")["warnings"]
    assert warning.startswith("PLAN.md is not in the encoding")


def test_notes_and_questions_that_the_agent_sends_on_its_way_are_not_its_answer(lab):
    """Only newer versions of Codex have these tools."""
    lab.register()
    note = function_call("send_message_to_user_async", {"message": "A note."})
    question = function_call("request_user_input_async", {"questions": [{"title": "Which one?"}]})
    lab.model.script.extend([Reply([note]), Reply([question]), say("The answer.")])
    assert lab.ok("deliver", "--prompt", "Go.", "--model", "gpt-6.3-astra")["answer"] == "The answer."


@pytest.mark.cold
def test_servers_that_start_together_in_a_new_codex_home_all_answer(lab):
    def start(_):
        with Client.start(str(lab.project), env=lab.env) as client:
            return client.version

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(start, range(4)))) == 1
