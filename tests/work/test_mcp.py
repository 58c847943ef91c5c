"""The ledger's MCP tools, with the real Codex as their client."""

import json
import re
import sys
import tomllib

import oracle
import pytest

from loopx_context.cli import mcp_calls
from loopx_context.demo.loopback import Reply, function_call
from loopx_context.errors import ContextError


def call(lab, codex, thread, tool, **arguments):
    """What the model is answered."""
    lab.model.script.append(Reply([function_call(tool, arguments, namespace="mcp__loopx_context")]))
    codex.turn(thread)
    output = lab.last.texts("tool")[-1]
    return json.JSONDecoder().raw_decode(output[output.index("{") :])[0]


@pytest.mark.slow
def test_read_only_threads_delegate_through_the_tools(lab, kind):
    lab.init()
    lab.ok("work", "init", "--store", kind, "--mcp", "--yes")
    config, table = lab.codex_home / "config.toml", "[mcp_servers.loopx_context]\n"
    config.write_text(config.read_text().replace(table, f"{table}required = true\n"))  # For a busy machine.
    with lab.driver() as codex:
        asker, peer = (codex.new_thread(sandbox="read-only", approvalPolicy="never") for _ in "ab")
        key = call(lab, codex, asker, "request_peer", text="Check the quoting", to="checker")["id"]
        agenda = oracle.holds(lab.last)["agenda"]
        assert ("return_result" in agenda, "inbox report" in agenda) == (True, False)

        result = {"request_id": key, "update_id": "u1", "text": "HALF CHECKED"}
        rest = {"summary": "Commas", "resume_when": "CI is green"}
        assert call(lab, codex, peer, "return_result", **result, remaining_work=rest)["status"] == "open"
        assert call(lab, codex, peer, "return_result", **result)["error"] == "update_conflict"
        assert "use remaining_work" in call(lab, codex, peer, "return_result", **result, remainingWork=rest)["message"]
        [listed] = call(lab, codex, peer, "list_requests")["requests"]
        assert (listed["from"], listed["owner"]) == (asker, peer)
        assert call(lab, codex, peer, "consume_result", request_id=key)["consumed"] is False

        codex.turn(asker)
        assert "HALF CHECKED" in oracle.holds(lab.last)["agenda"]
        assert lab.ok("inbox", "show", key)["results"][0]["state"] == "delivered"
        [consumed] = call(lab, codex, asker, "consume_result", request_id=key)["results"]
        assert (consumed["author"], consumed["text"].startswith("HALF CHECKED")) == (peer, True)
        assert "HALF CHECKED" not in oracle.holds(lab.last)["agenda"]

        for name in ("u2", "u3"):
            lab.ok("inbox", "report", key, "--update-id", name, "--text", "long " * 1200)
        first = call(lab, codex, asker, "consume_result", request_id=key)
        assert (first["read_through"], len(first["results"]), first["more"]) == (2, 1, True)


@pytest.mark.parametrize("is_broken", [False, True])
def test_the_first_request_has_the_tools_and_a_broken_server_stops_nothing(lab, is_broken):
    lab.init()
    lab.ok("work", "init", "--mcp", "--yes")
    flags = ["-c", 'mcp_servers.loopx_context.command="false"'] if is_broken else []
    lab.ok("deliver", "--prompt", "Go.", *flags)
    assert ("return_result" in json.dumps(lab.last.body["tools"])) != is_broken


def test_the_server_lists_its_tools_without_importing_the_ledger_or_codex(desk):
    desk.ok("work", "init", "--mcp", "--yes")
    listing = b'{"id": 1, "method": "tools/list"}\nno JSON\n{"id": 2, "method": "other"}\n'
    result = desk.program(sys.executable, "-X", "importtime", "-m", "loopx_context", "mcp", stdin=listing)
    tools, *errors = map(json.loads, result.stdout.splitlines())
    assert (len(tools["result"]["tools"]), [each["error"]["code"] for each in errors]) == (4, [-32600, -32601])
    assert not re.search(rb"sqlite3|rich|tomlkit|codex\.server", result.stderr)


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("return_result", {"remainingWork": {}}, "for remainingWork, use remaining_work;"),
        ("return_result", {"summary": "Commas"}, "for summary, use remaining_work.summary;"),
        ("return_result", {"remaining_work": {"summary": "a", "when": "b"}}, "remaining_work.resume_when"),
        ("request_peer", {"receiver": "b"}, "its arguments are text, to, todo"),
        ("list_requests", {"includeClosed": True}, "use include_closed"),
        ("consume_result", {"requestId": "r"}, "use request_id"),
    ],
)
def test_an_unknown_argument_is_refused_with_the_right_one(tool, arguments, advice):
    with pytest.raises(ContextError, match="unknown field") as refusal:
        mcp_calls.parse(tool, arguments)
    assert advice in refusal.value.fix


@pytest.mark.parametrize(
    "ending", [["report", "--update-id", "u2", "--text", "All done."], ["cancel"], ["correct", "New text"]]
)
def test_an_owner_hears_that_another_has_ended_its_remaining_work(desk, ending):
    desk.ok("work", "init")
    owner, key = desk.thread(), desk.ok("inbox", "add", "Check the quoting")["id"]
    as_owner, rest = {"CODEX_THREAD_ID": owner.id}, ["--remaining-work", "Commas", "--resume-when", "Later"]
    desk.ok("inbox", "report", key, "--update-id", "u1", "--text", "Half.", "--agent", "bob", *rest, env=as_owner)
    desk.ok("inbox", ending[0], key, *ending[1:], env={"CODEX_THREAD_ID": "other"})
    assert (desk.ok("inbox", "show", key)["closed_by"], "by other." in owner.hook()) == ("other", True)
    desk.ok("inbox", "read", key, env=as_owner)
    owner.hook()
    assert "by other." not in owner.holds["agenda"]


@pytest.mark.parametrize("removal", [["work", "stop"], ["uninstall"]])
@pytest.mark.parametrize(
    "own",
    [
        '# Mine\nmodel = "m"\n',
        '[mcp_servers.mine] # Mine\ncommand = "x"\n',
        'mcp_servers = { mine = { command = "x" } }\n',
    ],
)
def test_the_server_is_added_after_asking_and_taken_out_again(desk, own, removal):
    config = desk.write(own, desk.home / ".codex/config.toml")
    assert (desk.error("work", "init", "--mcp")["error"], config.read_text()) == ("not_confirmed", own)
    desk.ok("work", "init", "--mcp", "--yes")
    assert tomllib.loads(config.read_text())["mcp_servers"]["loopx_context"]["args"][-1] == "mcp"
    later = "\n# A later remark\n#[mcp_servers.old]\n"
    config.write_text(config.read_text() + later)
    desk.ok(*removal)
    assert later.strip() in config.read_text()
    assert tomllib.loads(config.read_text()) == tomllib.loads(own)
    assert ("# Mine" in config.read_text()) == ("# Mine" in own)
    assert "return_result" not in desk.thread().hook()


def test_the_server_stays_while_another_project_uses_it(desk):
    (other := desk.root / "other").mkdir()
    for folder in (desk.project, other):
        desk.ok("work", "init", "--mcp", "--yes", cwd=folder)
    desk.ok("work", "stop")
    assert "loopx_context" in (desk.home / ".codex/config.toml").read_text()
