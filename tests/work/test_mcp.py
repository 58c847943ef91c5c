"""The ledger's MCP tools, with the real Codex as their client."""

import json
import tomllib

import oracle
import pytest

from loopx_context.demo.loopback import Reply, function_call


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
    patience = "required = true\nstartup_timeout_sec = 120\n"  # For a busy machine.
    config.write_text(config.read_text().replace(table, table + patience))
    with lab.driver() as codex:
        asker, peer = (codex.new_thread(sandbox="read-only", approvalPolicy="never") for _ in "ab")
        key = call(lab, codex, asker, "request_peer", text="Check the quoting", to="checker")["id"]
        agenda = oracle.holds(lab.last)["agenda"]
        assert ("return_result" in agenda, "inbox report" in agenda) == (True, False)

        result = {"request_id": key, "update_id": "u1", "text": "HALF CHECKED"}
        rest = {"summary": "Commas", "resume_when": "CI is green"}
        assert call(lab, codex, peer, "return_result", **result, remaining_work=rest)["status"] == "open"
        assert call(lab, codex, peer, "return_result", **result)["error"] == "update_conflict"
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
