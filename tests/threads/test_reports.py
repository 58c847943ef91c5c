"""What scripts and stored bindings rely on: the keys of each report, and the spelling of a config's fingerprint."""

import msgspec

from loopx_context.codex.server import config


def test_the_keys_of_each_report(lab):
    lab.write("# Plan\n")
    init = lab.ok("init", "PLAN.md", "--yes")
    assert set(init) == {"goal", "install", "goals", "rules", "not_accepted", "shared"}
    assert set(init["install"]) == {"hooks_file", "changed", "hooks", "codex", "warnings", "plan_mode", "guard"}

    sent = {"thread", "captures", "notices", "review_answers", "warnings", "plans"}
    delivery = lab.ok("deliver")
    assert set(delivery) == sent | {"continuation", "resume", "folder"}
    assert set(delivery["captures"][0]) == {"goal", "kind", "reason", "revision", "bytes", "receipt"}
    assert set(delivery["captures"][0]["receipt"]) == {"file_sha256", "full_source", "excluded_todo_regions"}
    assert set(lab.ok("review", "--prompt", "Check.")) == sent | {"parked", "answer", "pending_answers"}
    returned = lab.ok("deliver", "--prompt", "Go.")
    assert set(returned) == sent | {"continuation", "resume", "folder", "answer"}
    assert set(returned["review_answers"][0]) == {"id", "bytes"}

    off = lab.ok("deliver", "--context-delivery=off")
    assert set(off.pop("goals")[0]) == {"goal", "read"}
    assert off == {"thread": None, "continuation": None, "captures": []}
    listing = lab.ok("thread", "list")
    assert set(listing) == {"thread", "parked", "pending_answers", "lineage"}
    assert set(listing["lineage"][0]) == {"thread", "origin", "parent", "since"}
    assert lab.ok("uninstall") == {"changed": True}


def test_a_fingerprint_is_spelled_as_in_stored_bindings():
    given = {
        "model": "m",
        "model_provider": "p",
        "model_providers": {"p": {"name": "p", "base_url": "https://example.com/v1"}},
        "openai_base_url": "https://example.com/other",
        "approval_policy": {"granular": {"rules": True, "mcp_elicitations": False}},
        "approvals_reviewer": "user",
        "sandbox_mode": "workspace-write",
        "sandbox_workspace_write": {"writable_roots": ["/é"], "a_later_field": None},
        "default_permissions": "narrow",
        "permissions": {"narrow": {"network": None, "filesystem": {":root": "read"}}},
    }
    assert config.fingerprint(msgspec.convert(given, config.Config)) == {
        "model": "m",
        "model_provider": "p",
        "approval_policy": '{"granular": {"mcp_elicitations": false, "rules": true}}',
        "approvals_reviewer": "user",
        "sandbox_mode": "workspace-write",
        "default_permissions": "narrow",
        "sandbox_workspace_write": '{"a_later_field": null, "writable_roots": ["/\\u00e9"]}',
        "base_url": "digest ac4ecea267eaa5f9",
        "permissions": "digest eb1b977bfd2dbe0d",
    }
    assert config.fingerprint(config.Config(openai_base_url="https://example.com/v1")) == {
        "base_url": "digest ac4ecea267eaa5f9"
    }
