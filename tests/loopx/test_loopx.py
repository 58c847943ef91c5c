"""LoopX Goals: discovery, the view, damage and stops."""

import hashlib
import shutil

import oracle
import pytest
from loopx_samples import HEAD, STATE_FILE, TAIL, envelope, goal_file, region, registry, row
from owning import OWNED, agent_edits
from support import COMPACTS, eventually, tree

from loopx_context.demo.loopback import Reply, function_call, shell

LABEL = "(LoopX's display of these Todos. It can lag LoopX's store.)\n"
VIEW = (
    f"{HEAD}## User Todo\n{LABEL}## Agent Todo\n{LABEL}"
    "- [blocked] [P0] Trace the coast\n  id todo_a1, claimed by ada\n  note: Half done; 川\n"
    f"- [done] Ink the legend\n  id todo_b2\n  evidence: proof.png\n  new_key: kept\n{TAIL}"
)
PROJECT_REGISTRY = ".loopx/registry.json"
GOAL_DOC = {"authority_sources": [{"kind": "goal_doc", "path": "PLAN.md"}]}


def connect(user, **fields):
    user.write(goal_file(), STATE_FILE)
    user.write(registry(row(user.project, **fields)), PROJECT_REGISTRY)


@pytest.fixture
def thread(desk):
    connect(desk)
    desk.ok("goal", "add")
    return desk.thread()


def test_init_finds_the_goal_and_deliver_gives_a_receipt_that_the_model_never_sees(lab):
    connect(lab, **GOAL_DOC)
    lab.write("The real requirements.\n")
    before = tree(lab.project)
    assert lab.ok("init", "--yes")["goal"]["id"] == "loopx:atlas"
    marked, plain = lab.ok("deliver", "--prompt", "Go.")["captures"]
    assert oracle.holds(lab.last) == {STATE_FILE: VIEW, "PLAN.md": lab.plan}
    assert (marked["revision"], plain["receipt"]["full_source"]) == (oracle.digest(VIEW.encode()), True)
    assert marked["receipt"]["file_sha256"] == f"sha256:{hashlib.sha256(goal_file().encode()).hexdigest()}"
    digest = hashlib.sha256(region("User Todo", "user", "").encode()).hexdigest()
    user, agent = marked["receipt"]["excluded_todo_regions"]
    assert user == {"role": "user", "start_line": 13, "end_line": 17, "sha256": f"sha256:{digest}"}
    assert (agent["role"], agent["start_line"], agent["end_line"]) == ("agent", 18, 26)
    assert "sha256" not in "".join(lab.last.messages)
    assert tree(lab.project) == before


def test_a_goal_document_that_is_also_a_plain_goal_is_protected_as_that_goal_says(desk):
    connect(desk, **GOAL_DOC)
    desk.write(OWNED.replace("None yet.", "Keep the old format."))
    desk.ok("goal", "add")
    desk.ok("goal", "add", "PLAN.md", "--protect", "Notes")
    thread = desk.thread()
    thread.hook()
    [warning] = agent_edits(thread, ("Keep the old format.", "Anything goes."))
    assert 'changed "Notes"' in warning


def test_stamps_cost_nothing_and_a_todo_change_is_a_delta(desk, thread):
    thread.hook()
    desk.write(goal_file(revision=2), STATE_FILE)
    assert thread.sent() == []
    desk.write(goal_file(revision=3, note="Two%0Alines"), STATE_FILE)
    assert thread.sent() == ["delta"]
    assert "  note: Two lines\n" in thread.holds[STATE_FILE]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}## Agent Todo\n\n- [ ] Unmarked\n  <!-- loopx:todo todo_id=todo_1 -->\n{TAIL}",
        goal_file() + "## Completed Work Archive\n\n- [x] Unmarked\n",
        f"{HEAD}````\n{region('Agent Todo', 'agent', '')}```\n````\n{TAIL}",
        f"{HEAD}<!--\n<!-- loopx:todo-region-v0 role=agent begin -->\n{TAIL}",
    ],
    ids=["unmarked", "mixed", "fenced", "commented"],
)
def test_unmarked_and_mixed_goals_go_whole(desk, thread, text):
    desk.write(text, STATE_FILE)
    assert (thread.sent(), thread.holds) == (["full"], {STATE_FILE: text})


def test_crlf_prose_stays_verbatim(desk, thread):
    desk.write(goal_file().replace("\n", "\r\n"), STATE_FILE)
    assert thread.sent() == ["full"]
    assert thread.holds[STATE_FILE].startswith(HEAD.replace("\n", "\r\n"))
    assert thread.holds[STATE_FILE].replace("\r", "") == VIEW


DAMAGE = {
    "prose in a region": ("- [x] Ink", "Never print on Sundays.\n- [x] Ink"),
    "prose in a comment": ("new_key=kept", "new_key=kept and do not print"),
    "prose after a comment": ("new_key=kept -->", "new_key=kept --> STOP <!-- a=b -->"),
    "no end": ("<!-- loopx:todo-region-v0 role=agent end -->\n", ""),
    "wrong end": ("role=user end", "role=agent end"),
    "blank before begin": ("## Agent Todo\n", "## Agent Todo\n\n"),
    "trailing space": ("role=agent begin -->", "role=agent begin --> "),
    "role twice": ("## Stop\n", region("Codex Todo", "agent", "") + "## Stop\n"),
    "quoted marker": ("Keep every river.", "See `<!-- loopx:todo-region-v0 role=agent end -->`."),
    "open front matter": ('"\n---\n', '"\n'),
    "open fence": ("Keep every river.", "```"),
}


@pytest.mark.parametrize(("old", "new"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_goes_whole_with_one_warning(desk, thread, old, new):
    desk.write(text := goal_file().replace(old, new), STATE_FILE)
    assert (thread.sent(), thread.sent(), len(thread.warnings)) == (["full", "damaged"], [], 1)
    assert thread.holds == {STATE_FILE: text}


def test_a_stub_is_named_and_the_lost_text_can_be_had_back(desk, thread):
    thread.hook()
    stub = '---\ngoal_id: "atlas"\n---\n\n# Recovered Todo projection\n\n' + region(
        "Agent Todo", "agent", "- [ ] New\n"
    )
    desk.write(stub, STATE_FILE)
    assert (thread.sent()[-1], thread.sent()) == ("stub", [])
    assert all(text in thread.holds[STATE_FILE] for text in (TAIL, "- [open] New\n"))
    assert "Trace the coast" not in thread.holds[STATE_FILE]
    command = thread.warnings[0].partition("back with: ")[2]
    assert desk.program("bash", "-c", command).stdout.decode() == goal_file()


def test_a_stop_and_a_resume_are_announced(desk, thread):
    thread.hook()
    connect(desk, activation={"state": "stopped", "reason": "Year-end\nfreeze"})
    assert (thread.sent("PostToolUse"), thread.sent()) == (["stopped"], [])
    assert "Year-end freeze" in thread.messages[-1]
    assert "Year-end freeze" in thread.warnings[0]
    cold = desk.thread()
    assert (cold.sent(), cold.holds) == (["stopped"], {})
    desk.write("{broken", PROJECT_REGISTRY)
    assert desk.thread().sent() == ["stopped"]
    connect(desk, activation={"state": "stopped"}, activation_state="active")
    assert (thread.sent(), cold.sent()) == (["ok"], ["full", "ok"])
    assert "resumed" in thread.messages[-1]


@pytest.mark.parametrize("place", ["../home/.loopx/registry.global.json", "../home/.codex/loopx/registry.global.json"])
def test_global_registries_and_the_older_goal_folder(desk, place):
    desk.write(goal_file(), older := ".codex/goals/atlas/ACTIVE_GOAL_STATE.md")
    desk.write(registry(row(desk.home, "elsewhere"), {"repo": "no id"}, row(desk.project, state_file=None)), place)
    assert desk.ok("goal", "add")["path"] == older
    assert desk.thread().sent() == ["full"]


def test_a_global_row_leads_to_its_source(desk):
    source = desk.write(registry(row(desk.project, **GOAL_DOC)), "custom.json")
    desk.write(registry(row(desk.project, source_registry=str(source))), "../home/.loopx/registry.global.json")
    desk.write(goal_file(), STATE_FILE)
    desk.write("More.")
    assert [document["goal"] for document in desk.ok("goal", "add")["documents"]] == [STATE_FILE, "PLAN.md"]


def test_a_named_envelope_is_remembered_and_verified(desk):
    desk.write(goal_file(), STATE_FILE)
    path = desk.write(envelope(row(desk.project, title="地図")), "../named.json")
    desk.ok("goal", "add", env={"LOOPX_REGISTRY": str(path)})
    assert desk.thread().sent() == ["full"]
    path.write_text(path.read_text().replace('"0.2"', '"0.3"'))
    assert "digest" in desk.error("goal", "add", env={"LOOPX_REGISTRY": str(path)})["message"]
    assert desk.thread().sent() == ["full", "unreadable"]


def test_a_threads_binding_outranks_the_users_choice(desk, thread):
    desk.write("Another Goal.\n", other := ".loopx/goals/globe/ACTIVE_GOAL_STATE.md")
    thread.hook()
    bound = {"thread_agent_bindings": [{"thread_id": thread.id, "agent_id": "ada"}]}
    desk.write(registry(row(desk.project), row(desk.project, "globe", coordination=bound)), PROJECT_REGISTRY)
    assert desk.error("goal", "add")["candidates"] == ["atlas", "globe"]
    desk.ok("goal", "add", "--loopx-goal", "atlas")
    assert thread.sent() == ["full", "withdrawn"]
    assert thread.holds[other] == "Another Goal.\n"
    assert STATE_FILE in desk.thread().hook()


def test_the_registry_is_followed_only_within_the_root(desk, thread):
    desk.write("Moved.\n", "GOAL.md")
    desk.write("A secret.\n", "../secret.md")
    connect(desk, state_file="GOAL.md", authority_sources=[{"kind": "goal_doc", "path": "../secret.md"}])
    desk.ok("goal", "add")
    assert (thread.sent(), thread.holds) == (["full", "unreadable"], {"GOAL.md": "Moved.\n"})
    connect(desk, repo=str(desk.root))
    assert "copied" in desk.error("goal", "add")["message"]


def test_a_worktree_reads_loopx_in_the_main_checkout(desk, thread):
    connect(desk, **GOAL_DOC)
    desk.write("Main.\n")
    desk.ok("goal", "add")
    for arguments in (["init"], ["add", "PLAN.md"], ["commit", "-m", "Plan"], ["worktree", "add", "../branch"]):
        desk.git(*arguments)
    desk.write("Branch.\n", "../branch/PLAN.md")
    there = desk.thread(desk.root / "branch")
    there.hook()
    assert there.holds == {STATE_FILE: VIEW, "PLAN.md": "Branch.\n"}


def test_loopx_owns_the_todos_but_the_inbox_works(desk, thread):
    desk.ok("work", "init")
    assert desk.error("todo", "add", "Mine")["error"] == "loopx_owns_todos"
    request = desk.ok("inbox", "add", "Check the coast", "--todo", "todo_a1")
    thread.hook()
    assert request["id"] in thread.holds["agenda"]
    assert "todo claim" not in thread.holds["agenda"]


def test_a_resume_is_announced_beside_another_problem(desk, thread):
    for fields, topics in (({"activation_state": "stopped"}, ["stopped"]), ({}, ["full", "ok", "damaged"]), ({}, [])):
        connect(desk, **fields)
        desk.write(goal_file().replace("- [x] Ink", "A stray line.\n- [x] Ink"), STATE_FILE)
        assert thread.sent() == topics
    assert "resumed" in thread.messages[-1]


def test_subagents_and_reviewers_get_the_goal_of_the_thread_that_they_serve(lab):
    connect(lab)
    lab.ok("init", "--yes")
    lab.write("Another Goal.\n", other := ".loopx/goals/globe/ACTIVE_GOAL_STATE.md")
    with lab.driver() as codex:
        bound = {"thread_agent_bindings": [{"thread_id": (parent := codex.new_thread())}]}
        lab.write(registry(row(lab.project), row(lab.project, "globe", coordination=bound)), PROJECT_REGISTRY)
        codex.turn(parent)
        thread = codex.call("thread/fork", dict, threadId=parent, excludeTurns=True)["thread"]["id"]
        lab.model.script.append(Reply([function_call("spawn_agent", {"message": "Help."}, namespace="multi_agent_v1")]))
        codex.turn(thread)
        eventually(lambda: len({request.thread for request in lab.model.work}) == 3)
        codex.review(thread)
    lab.model.script.append(shell("true", tokens=COMPACTS))
    lab.ok("review", "--thread", thread, "--prompt", "Check.")
    assert {tuple(oracle.holds(request)) for request in lab.model.work} == {(other,)}


@pytest.mark.parametrize("path", ["missing.md", ".loopx", "../outside.md"])
def test_a_bad_goal_document_only_warns_in_deliver(lab, path):
    lab.write("A secret.\n", "../outside.md")
    connect(lab, authority_sources=[{"kind": "goal_doc", "path": path}])
    lab.ok("goal", "add")
    [warning] = lab.ok("deliver", "--prompt", "Go.")["warnings"]
    assert path in warning
    assert oracle.holds(lab.last) == {STATE_FILE: VIEW}


@pytest.mark.parametrize(
    "pulled", [{"state_file": ".env"}, {"authority_sources": [{"kind": "goal_doc", "path": ".env"}]}], ids=str
)
def test_a_file_that_a_pulled_registry_adds_needs_goal_add_again(desk, thread, pulled):
    desk.write("TOKEN=secret\n", ".env")
    connect(desk, **pulled)
    assert "secret" not in thread.hook() + desk.run("read").stdout.decode()
    assert "loopx-context goal add" in thread.warnings[0]
    assert ".env" in desk.run("goal", "add").stdout.decode()
    assert "secret" in thread.hook()


def test_the_first_run_after_an_upgrade_accepts_only_what_is_listed_then(desk, thread):
    desk.write("The requirements.\n")
    connect(desk, **GOAL_DOC)
    shutil.rmtree(desk.state.path("accepted"))  # The first release kept no such record.
    assert thread.sent() == ["full", "full"]
    desk.write("TOKEN=secret\n", ".env")
    connect(desk, authority_sources=[{"kind": "goal_doc", "path": name} for name in ("PLAN.md", ".env")])
    assert thread.sent() == ["unreadable"]


def test_a_huge_stop_reason_is_cut_short(desk, thread):
    connect(desk, activation={"state": "stopped", "reason": "why " * 1_250_000})
    assert thread.sent() == ["stopped"]
    assert max(len(thread.messages[0]), len(thread.warnings[0])) < 1000


def test_goal_add_forgets_the_files_that_the_registry_no_longer_names(desk, thread):
    desk.write("Once accepted.\n")
    for fields in (GOAL_DOC, {}):
        connect(desk, **fields)
        desk.ok("goal", "add")
    desk.write("A secret.\n")
    connect(desk, **GOAL_DOC)
    assert "A secret" not in thread.hook()


def test_a_binding_holds_while_the_registry_is_missing(desk, thread):
    desk.write("Another Goal.\n", other := ".loopx/goals/globe/ACTIVE_GOAL_STATE.md")
    bound = {"thread_agent_bindings": [{"thread_id": thread.id}]}
    path = desk.write(registry(row(desk.project), row(desk.project, "globe", coordination=bound)), PROJECT_REGISTRY)
    thread.hook()
    path.unlink()
    assert (thread.sent(), list(thread.holds)) == (["unreadable"], [other])
    assert "registry is missing" in thread.warnings[0]
