"""Parking, reviewing and returning, on the real Codex."""

import json
import shlex
import threading

import pytest
from support import COMPACTS, eventually

from loopx_context.codex.server import recorded
from loopx_context.demo.loopback import Reply, message, say, shell

FINDING = "The retry loop never ends."
TOOL = {"type": "function", "name": "lookup_invoice", "description": "Looks up.", "inputSchema": {"type": "object"}}


@pytest.fixture
def parent(lab):
    lab.init()
    return lab.ok("deliver", "--prompt", "A private remark.")["thread"]


def review(lab, *flags, answer=FINDING):
    lab.model.script.append(say(answer))
    return lab.ok("review", "--prompt", "Find the flaw.", *flags)


def copies(request, text=FINDING):
    return "\n".join(request.texts()).count(text)


def stops(lab, *flags, env=None):
    """The error of a return that must send no request."""
    before = len(lab.model.requests)
    error = lab.error("deliver", "--prompt", "Go.", *flags, env=env)
    assert len(lab.model.requests) == before
    return error


def go_on(lab, error):
    assert error["command"] in error["message"]
    report = lab.ok(*shlex.split(error["command"])[1:], "--prompt", "Go.")
    assert (report["continuation"], copies(lab.last)) == ("forked", 1)
    return report


def test_the_reviewer_is_isolated_and_read_only(lab):
    lab.register()  # With no installed hooks.
    parent = lab.ok("deliver", "--prompt", "A private remark.")["thread"]
    lab.model.script.append(shell("touch written"))
    report = review(lab)
    assert (report["answer"], report["parked"]) == (FINDING, parent)
    lab.assert_holds("full")
    assert (copies(lab.last, "A private remark."), copies(lab.last, "Find the flaw.")) == (0, 1)
    assert not (lab.project / "written").exists()


@pytest.mark.slow
def test_a_fork_after_a_restart_inherits_everything_and_gets_only_final_answers(lab):
    lab.configure({"model_providers.loopback.name": "OpenAI"})
    lab.init()
    with lab.driver() as codex:
        parent = codex.new_thread(dynamicTools=[TOOL])
        codex.turn(parent)
        codex.compact(parent)
        codex.turn(parent)
    before = lab.transcript(parent).read_bytes()
    reasoning = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "HIDDEN reasoning"}]}
    first = [reasoning, message("HIDDEN commentary", "commentary"), *shell("echo HIDDEN").items]
    lab.model.script.extend([Reply(first), Reply([message(FINDING, "final_answer")])])
    lab.ok("review", "--thread", parent, "--prompt", "HIDDEN prompt")
    lab.model.script.append(Reply([message("HIDDEN draft"), message("A second finding.")]))
    assert lab.ok("review", "--prompt", "Again.")["pending_answers"] == 2
    assert copies(lab.last) == 0
    report = lab.ok("deliver")
    assert (report["continuation"], report["captures"][0]["bytes"]) == ("forked", 0)
    for _ in range(2):
        assert lab.ok("deliver", "--prompt", "Go.")["thread"] == report["thread"] != parent
        body = json.dumps(lab.last.body)
        assert (body.count(FINDING), body.count("A second finding."), body.count("HIDDEN")) == (1, 1, 0)
        assert [item["type"] for item in lab.last.body["input"]].count("compaction") == 1
        assert "lookup_invoice" in body
        assert any(text.startswith("[Review") and text.endswith(FINDING) for text in lab.last.texts("assistant"))
        lab.assert_holds("full")
    assert len(lab.model.requests) - len(lab.model.work) == 1
    assert lab.transcript(parent).read_bytes() == before
    listing = lab.ok("thread", "list")
    assert [(link["thread"], link["parent"]) for link in listing["lineage"]] == [
        (parent, None),
        (report["thread"], parent),
    ]
    assert listing["pending_answers"] == 0


@pytest.mark.parametrize(
    "reply", [Reply(status=400), Reply([message("Hm.", "commentary")])], ids=["failed", "no-final"]
)
def test_with_no_answer_the_parked_thread_is_resumed(lab, parent, reply):
    lab.model.script.append(reply)
    lab.run("review", "--prompt", "Check.")
    assert lab.ok("thread", "list")["parked"]
    report = lab.ok("deliver", "--prompt", "Go.")
    assert (report["continuation"], report["thread"]) == ("resumed", parent)
    assert not lab.ok("thread", "list")["parked"]


@pytest.mark.slow
def test_an_answer_that_compaction_removes_first_is_restored_once(lab, parent):
    lab.model.script.append(say(tokens=COMPACTS))
    lab.ok("deliver", "--prompt", "Fill the window.")
    review(lab)
    lab.model.script.extend([shell("true"), shell("true", tokens=COMPACTS)])
    lab.ok("deliver", "--prompt", "Go.")
    assert lab.model.requests[-5].is_compaction
    assert [copies(request) for request in lab.model.work[-3:]] == [1, 1, 0]
    lab.ok("deliver", "--prompt", "Go.")
    assert copies(lab.last) == 0


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": "another"}, "model scripted -> another"),
        ({"approval_policy": "on-request"}, "approval_policy never -> on-request"),
        ({"sandbox_mode": "read-only"}, "sandbox_mode danger-full-access -> read-only"),
        ({"sandbox_workspace_write.network_access": True}, "sandbox_workspace_write"),
        ({"model_providers.loopback.base_url": "{url}/v2"}, "base_url"),
        (
            {"model_provider": "b", "model_providers.b.name": "b", "model_providers.b.base_url": "{url}/v1"},
            "loopback -> b",
        ),
    ],
)
def test_configuration_drift_stops_the_return(lab, parent, change, named):
    review(lab)
    lab.configure({key: v.format(url=lab.model.url) if isinstance(v, str) else v for key, v in change.items()})
    error = stops(lab)
    assert error["error"] == "config_drift"
    assert named in error["message"]
    now = recorded.settings(str(lab.transcript(go_on(lab, error)["thread"])))
    expected = [lab.config[name] for name in ("model", "model_provider", "approval_policy", "sandbox_mode")]
    assert [now.model, now.provider, now.approval_policy, now.sandbox.mode] == expected


def test_a_flag_that_differs_is_drift_too(lab, parent):
    review(lab, "--model", "reviewer")
    assert lab.last.body["model"] == "reviewer"
    assert "sandbox danger-full-access -> read-only" in stops(lab, "--sandbox", "read-only")["message"]
    assert lab.ok("deliver", "--model", "scripted")["continuation"] == "forked"


def test_a_vanished_directory_is_drift_too(lab):
    lab.init()
    (folder := lab.project / "sub").mkdir()
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread(cwd=str(folder)))
    review(lab, "--thread", thread)
    folder.rmdir()
    error = stops(lab)
    assert "directory" in error["message"]
    go_on(lab, error)


def test_a_parked_thread_that_moved_on_stops_the_return(lab, parent):
    review(lab)
    with lab.driver() as codex:
        codex.call("thread/resume", object, threadId=parent)
        codex.turn(parent, "A later remark.")
    error = stops(lab)
    assert error["error"] == "thread_moved"
    go_on(lab, error)
    assert copies(lab.last, "A later remark.") == 1


def test_an_unknown_injection_stops_until_the_parent_is_forked_again(lab, parent):
    review(lab)
    before = lab.transcript(parent).read_bytes()
    assert (
        stops(lab, env=lab.faulty_codex("kill-server", "thread/inject_items", "after"))["error"] == "unknown_injection"
    )
    error = stops(lab)
    assert error["error"] == "unknown_injection"
    assert go_on(lab, error)["thread"] not in error["message"]
    assert lab.transcript(parent).read_bytes() == before


def test_a_refused_injection_is_a_known_outcome(lab, parent):
    review(lab)
    assert stops(lab, env=lab.faulty_codex("refuse", "thread/inject_items"))["error"] == "codex_refused"
    assert lab.ok("deliver")["continuation"] == "forked"


def test_a_thread_in_the_middle_of_a_turn_is_not_parked(lab):
    lab.init()
    assert lab.error("review", "--prompt", "Check.")["error"] == "no_thread"
    release = threading.Event()
    lab.model.script.append(lambda _: release.wait(60) and say())
    with lab.driver() as codex:
        thread = codex.new_thread()
        codex.call("turn/start", object, threadId=thread, input=[{"type": "text", "text": "Work."}])
        eventually(lambda: lab.model.requests)
        assert lab.error("review", "--thread", thread, "--prompt", "Check.")["error"] == "thread_busy"
        codex.link.kill()
    release.set()
    assert review(lab, "--thread", thread)["parked"] == thread


def test_a_new_working_thread_gets_the_pending_answer(lab, parent):
    review(lab)
    lab.ok("deliver", "--new", "--prompt", "Go.")
    assert (copies(lab.last), copies(lab.last, "A private remark.")) == (1, 0)


STEPS = [
    *(("review", method, "before") for method in ("thread/read", "thread/start", "turn/start", "turn/completed")),
    *(("review", method, "after") for method in ("thread/inject_items", "turn/start")),
    *(
        ("deliver", m, when)
        for m in ("thread/fork", "thread/inject_items", "turn/start")
        for when in ("before", "after")
    ),
    ("deliver", "turn/completed", "before"),
]


@pytest.mark.parametrize("victim", ["kill-client", "kill-server"])
@pytest.mark.parametrize(("command", "method", "when"), STEPS)
@pytest.mark.slow
def test_a_kill_at_any_step_loses_and_doubles_no_answer(lab, victim, command, method, when):
    lab.register()  # No installed hook makes up for what the command loses.
    lab.ok("deliver", "--prompt", "Work.")
    review(lab)
    lab.model.default = lambda request: say("A second finding." if copies(request, "Second review.") else "Done.")
    prompt = "Second review." if command == "review" else "Go."
    assert lab.run(command, "--prompt", prompt, env=lab.faulty_codex(victim, method, when)).returncode != 0
    eventually(lambda: not lab.servers())
    transcripts = [path.read_bytes() for path in lab.codex_home.glob("sessions/**/*.jsonl")]
    completed = any(b'"last_agent_message":"A second finding."' in transcript for transcript in transcripts)
    if (result := lab.run("deliver", "--prompt", "Go.", "--json")).returncode:
        assert (command, method) == ("deliver", "thread/inject_items")
        go_on(lab, json.loads(result.stdout))
    assert (copies(lab.last), copies(lab.last, "A second finding.")) == (1, completed)
    assert completed or (command, method, victim) != ("review", "turn/completed", "kill-client")
    lab.assert_holds("full")


@pytest.mark.parametrize(
    ("chosen", "change", "mode"),
    [
        ("read-only", {"sandbox_workspace_write.network_access": True}, "read-only"),
        ("read-only", {"sandbox_mode": "workspace-write"}, "read-only"),
        ("workspace-write", {"sandbox_mode": "read-only"}, "read-only"),
        ("workspace-write", {"sandbox_workspace_write.network_access": True}, "workspace-write (network)"),
    ],
)
def test_accepting_changes_never_widens_a_chosen_sandbox_mode(lab, chosen, change, mode):
    lab.init()
    lab.ok("deliver", "--sandbox", chosen, "--prompt", "Work.")
    review(lab)
    lab.configure(change)
    assert str(recorded.settings(str(lab.transcript(go_on(lab, stops(lab))["thread"]))).sandbox) == mode


@pytest.mark.slow
def test_accepting_a_removed_setting_gives_codexs_default(lab, parent):
    review(lab)
    lab.configure({"sandbox_mode": None, "approval_policy": None, "model": None})
    threads = [go_on(lab, stops(lab))["thread"], lab.ok("deliver", "--new", "--prompt", "Go.")["thread"]]
    fork, new = (recorded.settings(str(lab.transcript(thread))) for thread in threads)
    assert fork.differences(new) == []
    assert fork.mode != "danger-full-access"


@pytest.mark.slow
def test_codexs_own_review_does_not_use_up_an_answer(lab, parent):
    review(lab)
    thread = lab.ok("deliver")["thread"]
    with lab.driver() as codex:
        codex.call("thread/resume", object, threadId=thread, excludeTurns=True)
        lab.model.script.append(shell("true"))
        codex.review(thread)
        codex.compact(thread)
        codex.turn(thread)
        assert copies(lab.last) == 1
        codex.compact(thread)
        codex.turn(thread)
        assert copies(lab.last) == 0


@pytest.mark.slow
def test_a_subfolders_own_config_counts(lab):
    lab.register()
    lab.git("init")
    config = lab.write("", "sub/.codex/config.toml")
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread(cwd=str(lab.project / "sub")))
    review(lab, "--thread", thread)
    config.write_text('sandbox_mode = "read-only"\nfeatures.hooks = false\n')
    report = go_on(lab, stops(lab))
    assert recorded.settings(str(lab.transcript(report["thread"]))).mode == "read-only"
    assert "switched off" in report["warnings"][0]
    assert "switched off" in lab.ok("install", "--yes", cwd=lab.project / "sub")["warnings"][0]


def test_a_thread_that_could_not_be_returned_to_is_not_parked(lab):
    lab.register()
    provider = {"model_providers.other": {"name": "other", "base_url": f"{lab.model.url}/v1"}}
    with lab.driver() as codex:
        codex.turn(foreign := codex.new_thread(modelProvider="other", config=provider))
        codex.turn(archived := codex.new_thread())
        codex.call("thread/archive", object, threadId=archived)
    for thread, code in ((foreign, "unknown_provider"), (archived, "archived_thread")):
        assert lab.error("review", "--thread", thread, "--prompt", "Check.")["error"] == code
    assert (len(lab.model.requests), lab.ok("thread", "list")["thread"]) == (2, None)


def test_a_thread_is_archived_although_codex_still_lists_its_old_path(lab):
    """Codex 0.154.0 leaves this state about once in a hundred times, so the file is moved by hand."""
    lab.register()
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread())
    transcript = lab.transcript(thread)
    (archive := transcript.parents[4] / "archived_sessions").mkdir()
    transcript.rename(archive / transcript.name)
    assert lab.error("review", "--thread", thread, "--prompt", "Check.")["error"] == "archived_thread"
