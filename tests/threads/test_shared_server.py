"""Threads that are open in the user's own server, reached over its control socket."""

import os
import socket as sockets
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from planning import spawn
from support import COMPACTS, eventually

import loopx_context
from loopx_context.codex.server import turns
from loopx_context.codex.server.rpc import Client
from loopx_context.codex.server.transport import Socket
from loopx_context.demo.lab import Driver
from loopx_context.demo.loopback import Reply, function_call, say, shell
from loopx_context.plans import projects
from loopx_context.threads import deliver
from loopx_context.threads.session import Handle

ESCALATION = {"cmd": "touch ../outside", "sandbox_permissions": "require_escalated", "justification": "To test."}


@pytest.fixture
def lab(lab):
    lab.register()
    return lab


def is_listening(path):
    """The file appears a moment before the server listens on it."""
    with sockets.socket(sockets.AF_UNIX) as connection:
        return connection.connect_ex(os.path.realpath(path)) == 0


@pytest.fixture
def owner(lab, request):
    """The user's terminal: a client of a server that listens on the control socket."""
    socket = lab.codex_home / "app-server-control/app-server-control.sock"
    argv = [lab.codex, "app-server", "--listen", "unix://"]
    with subprocess.Popen(
        argv, cwd=lab.project, env=lab.env | getattr(request, "param", {}), stdin=subprocess.DEVNULL
    ) as server:
        try:
            eventually(lambda: is_listening(socket))
            with Driver(Socket(str(socket))) as driver:
                driver.socket = str(socket)
                yield driver
        finally:
            server.terminate()


def test_deliver_reaches_an_open_thread(lab, owner):
    thread = owner.new_thread(cwd=str(lab.project))
    report = lab.ok("deliver", "--thread", thread)
    assert "loaded without loopx-context's hooks" in report["warnings"][0]
    owner.turn(thread)
    lab.edit()
    lab.ok("deliver", "--thread", thread)
    owner.turn(thread)
    lab.assert_holds("full", "delta")
    assert len(lab.model.requests) == 2


def test_the_owner_keeps_the_approvals_of_our_turn(lab, owner):
    owner.turn(thread := owner.new_thread(cwd=str(lab.project), sandbox="read-only", approvalPolicy="on-request"))
    lab.model.script.append(Reply([function_call("exec_command", ESCALATION)]))
    process = lab.spawn("deliver", "--thread", thread, "--prompt", "Go.")
    request = eventually(lambda: (event := owner.next_event(1)) and event.id is not None and event)
    while b"waiting for an answer" not in (line := process.stderr.readline()):
        assert line
    owner.answer(request, {"decision": "accept"})
    assert process.communicate(timeout=60)[0] == b"Done.\n"
    assert (lab.root / "outside").exists()
    lab.assert_holds("full")


def test_a_request_that_the_owner_never_answers_does_not_hang_our_turn(lab, owner, monkeypatch):
    owner.turn(thread := owner.new_thread(cwd=str(lab.project), sandbox="read-only", approvalPolicy="on-request"))
    lab.model.script.append(Reply([function_call("exec_command", ESCALATION)]))
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(turns, "OWNER_PATIENCE", 0.1)
    order = deliver.Order(thread=thread, prompt="Go.")
    report = deliver.deliver(lab.state, projects.find(lab.state, str(lab.project)), order, turns.Listener())
    assert (report.answer, (lab.root / "outside").exists()) == ("Done.", False)


@pytest.mark.slow
def test_a_running_turn_is_not_injected_into(lab, owner):
    thread = owner.new_thread(cwd=str(lab.project))
    release = threading.Event()
    lab.model.script.append(lambda _: release.wait(60) and say())
    owner.call("turn/start", object, threadId=thread, input=[{"type": "text", "text": "Work."}])
    eventually(lambda: lab.model.requests)
    assert lab.error("deliver", "--thread", thread)["error"] == "thread_busy"
    release.set()
    owner.until_turn_ends(thread)
    assert len(lab.model.requests) == 1


@pytest.mark.slow
def test_an_open_thread_is_reviewed_and_forked_live(lab, owner):
    lab.ok("install", "--yes")
    owner.turn(thread := owner.new_thread(cwd=str(lab.project)))
    before = lab.transcript(thread).read_bytes()
    lab.model.script.append(say("A finding."))
    lab.ok("review", "--thread", thread, "--prompt", "Check.")
    assert lab.ok("deliver", "--prompt", "Go.")["continuation"] == "forked"
    lab.assert_holds("full")
    assert "\n".join(lab.last.texts("assistant")).count("A finding.") == 1
    assert lab.transcript(thread).read_bytes() == before


def test_a_dead_socket_is_passed_over(lab):
    thread = lab.ok("deliver")["thread"]
    (lab.codex_home / "app-server-control").mkdir(exist_ok=True)
    (lab.codex_home / "app-server-control/app-server-control.sock").touch()
    assert lab.ok("deliver")["thread"] == thread


def test_an_edit_made_while_deliver_waits_is_not_undone(lab, owner, monkeypatch):
    lab.ok("install", "--yes")
    owner.turn(thread := owner.new_thread(cwd=str(lab.project)))
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("loopx_context.threads.session._BUSY_PATIENCE", 120.0)  # On a busy machine the turn is slow.
    is_waiting, wait_until_idle = threading.Event(), Handle.wait_until_idle
    monkeypatch.setattr(Handle, "wait_until_idle", lambda handle: is_waiting.set() or wait_until_idle(handle))
    started = []

    def edit_twice(_):
        lab.edit()
        started.append(pool.submit(loopx_context.deliver, lab.project, thread=thread))
        eventually(is_waiting.is_set)
        lab.edit()
        return shell("true")

    lab.model.script.append(edit_twice)
    with ThreadPoolExecutor() as pool:
        owner.turn(thread)
    assert started[0].result()["captures"][0]["kind"] == "reuse"
    assert lab.ok("decode", str(lab.transcript(thread)))["text"] == lab.plan


def test_install_reaches_a_thread_that_is_already_open(lab, owner):
    owner.turn(thread := owner.new_thread(cwd=str(lab.project)))
    lab.ok("install", "--yes")
    lab.model.script.append(shell("true", tokens=COMPACTS))
    owner.turn(thread)
    lab.assert_holds("full")


def test_an_open_thread_that_has_had_no_turn(lab, owner):
    thread = owner.new_thread(cwd=str(lab.project))
    assert "no turn yet" in lab.error("review", "--thread", thread, "--prompt", "Check.")["message"]
    assert lab.ok("deliver", "--thread", thread, "--prompt", "Go.")["answer"] == "Done."
    lab.assert_holds("full")


def test_a_thread_whose_window_has_gone_does_not_wait_for_it(lab, owner):
    owner.turn(thread := owner.new_thread(cwd=str(lab.project), sandbox="read-only", approvalPolicy="on-request"))
    owner.close()
    lab.model.script.append(Reply([function_call("exec_command", ESCALATION)]))
    lab.ok("install", "--yes")
    [warning] = lab.ok("deliver", "--thread", thread, "--prompt", "Go.", "--timeout", "60")["warnings"]
    assert warning.startswith("declined Codex's request to run")


def test_another_threads_request_is_never_answered(lab, owner, monkeypatch):
    ours, other = (
        owner.new_thread(cwd=str(lab.project), sandbox="read-only", approvalPolicy="on-request") for _ in "ab"
    )
    owner.turn(ours)
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(turns, "OWNER_PATIENCE", 0.1)
    requests = []

    def meanwhile(_):
        lab.model.script.append(spawn())
        lab.model.default = lambda request: (
            say() if request.thread == other else Reply([function_call("exec_command", ESCALATION)])
        )
        owner.call("turn/start", object, threadId=other, input=[{"type": "text", "text": "Work."}])
        requests.append(eventually(lambda: (event := owner.next_event(1)) and event.id is not None and event))
        lab.model.default = lambda _: say()
        time.sleep(2)
        return say()

    lab.model.script.append(meanwhile)
    report = deliver.deliver(
        lab.state, projects.find(lab.state, str(lab.project)), deliver.Order(ours, "Go."), turns.Listener()
    )
    assert not [warning for warning in report.warnings if "declined" in warning or "waiting" in warning]
    owner.answer(requests[0], {"decision": "accept"})
    eventually((lab.root / "outside").exists)


def test_the_server_keeps_its_name_and_is_left_alone_unless_it_holds_the_thread(lab, owner, monkeypatch):
    with Driver(Socket(owner.socket), name="the-users-window") as window:
        window.turn(thread := window.new_thread(cwd=str(lab.project)))
        before = lab.last.client
        lab.ok("deliver", "--thread", thread)
        lab.ok("install", "--yes")
        window.turn(thread)
        assert lab.last.client == before
    own = lab.ok("deliver", "--new")["thread"]
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Client, "attach", lambda: pytest.fail("it connected"))
    assert loopx_context.deliver(lab.project)["thread"] == own


def test_a_socket_that_we_leave_unread_keeps_being_served(lab, owner):
    with Driver(Socket(owner.socket)) as unread:
        for _ in range(20):
            owner.new_thread(cwd=str(lab.project), ephemeral=True)
        # With the library's usual limit of 16, it would stop reading, and miss the answer to its own close.
        eventually(lambda: unread.link._connection.recv_messages.frames.qsize() >= 20)
        assert not unread.link._connection.recv_messages.paused


@pytest.mark.parametrize("owner", [{"LOOPX_CONTEXT_DELIVERY": "off"}], indirect=True)
def test_a_server_that_has_delivery_switched_off_is_shown(lab, owner):
    lab.ok("install", "--yes")
    owner.turn(owner.new_thread(cwd=str(lab.project)))
    for command in ("status", "doctor"):
        assert b"codex app-server daemon stop" in lab.run(command).stdout
    assert (lab.run("doctor").returncode, lab.run("status", "--check").returncode) == (1, 1)
