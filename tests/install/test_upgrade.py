"""Upgrading each released version to the working tree, in the same environment. Needs the repository's history."""

import json
import shlex
import subprocess
import sys
from typing import NamedTuple

import oracle
import pytest
from loopx_samples import STATE_FILE, goal_file, registry, row
from owning import MEMORY, OWNED, WEAKENED, standing_notice, unapproved, updating
from places import add_folder
from planning import AUTH, BILLING, follow, patch
from support import PLAN, ROOT, World, tree, warnings

from loopx_context.demo.loopback import say, shell

pytestmark = pytest.mark.shipping


class Release(NamedTuple):
    commit: str
    hooks: int  # How many it installs, by itself or as a plugin.


RELEASES = {
    "0.1.0": Release("349044ec2f96388bd51ee531064461a5904555e1", hooks=5),
    "0.2.0": Release("ff03a012f3e6616d9c27dbcc72cdf474020f1931", hooks=7),
}
PLUGIN_FOLDERS = ("hooks", ".agents")
FINDING = "The retry loop never ends."
FOREIGN = {"type": "command", "command": "true foreign"}


def run(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, **options).stdout


class User(World):
    """Runs the program of an environment of its own, which starts with the release."""

    def __init__(self, source):
        super().__init__(prefix="lc tést-")
        self.bin = self.root / "environment/bin"
        run(sys.executable, "-m", "venv", self.bin.parent)
        self.pip_install(source)

    def pip_install(self, *arguments):
        run(self.bin / "python", "-m", "pip", "install", "--quiet", *arguments)

    def upgrade(self):
        self.pip_install(ROOT)  # pip replaces a package from a folder even if the version is the same.
        [installed] = self.bin.parent.glob("lib/*/site-packages/loopx_context")
        assert contents(installed, "*.py") == contents(ROOT / "loopx_context", "*.py")

    def run(self, *arguments, **options):
        return self.program(self.bin / "loopx-context", *arguments, **options)

    def hook_trust(self):
        """Each hook's trust as Codex sees it, by its key, which names its position."""
        return {hook.key: hook.trust_status for hook in self.listed_hooks()}

    def codex_files(self):
        return self.hooks_file.read_bytes(), (self.codex_home / "config.toml").read_bytes()


@pytest.fixture(params=RELEASES)
def release(request):
    return RELEASES[request.param]


@pytest.fixture
def source(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    run("tar", "-x", "-C", folder, input=run("git", "-C", ROOT, "archive", release.commit))
    return folder


@pytest.fixture
def lab(source):
    with User(source) as user:
        yield user


def contents(folder, pattern="*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def includes(new, old):
    """Whether a report still says all that it said before. It may have gained keys."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and includes(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(includes, new, old))
    return new == old


def add_ledger(lab, project, store):
    lab.ok("work", "init", "--store", store, cwd=project)
    todo = lab.ok("todo", "add", "Write the importer", cwd=project)["id"]
    lab.ok("todo", "claim", todo, "--agent", "builder", cwd=project)
    request = lab.ok("inbox", "add", "Validate the migration", cwd=project)["id"]
    remainder = ["--remaining-work", "Run it on staging", "--resume-when", "Staging is back"]
    lab.ok("inbox", "report", request, "--update-id", "u1", "--text", "Drafted", *remainder, cwd=project)


def add_loopx_project(lab):
    project = add_folder(lab.root / "atlas")
    goal_doc = {"kind": "goal_doc", "path": "docs/GOAL.md"}
    lab.write("The real requirements.\n", project / goal_doc["path"])
    lab.write(goal_file(), project / STATE_FILE)
    lab.write(registry(row(project, authority_sources=[goal_doc])), project / ".loopx/registry.json")
    lab.ok("goal", "add", cwd=project)
    return project


def add_foreign_hooks(lab):
    content = json.loads(lab.hooks_file.read_text())
    for event in ("UserPromptSubmit", "PostToolUse"):
        content["hooks"][event].append({"hooks": [FOREIGN]})
    lab.hooks_file.write_text(json.dumps(content))
    lab.trust_all_hooks()


def work(lab, codex, thread):
    """Run a turn with a tool call, which must raise no warning, and give our messages in its last request."""
    lab.model.script.append(shell("true"))
    events = codex.turn(thread)
    runs = [event.params["run"] for event in events if event.method == "hook/completed"]
    assert {"userPromptSubmit", "postToolUse"} <= {run["eventName"] for run in runs}
    assert {run["status"] for run in runs} == {"completed"}
    assert warnings(events) == []
    return oracle.messages(lab.last)


def assert_healthy(lab, project):
    findings = lab.ok("doctor", cwd=project)["findings"]
    assert [finding for finding in findings if finding["level"] == "problem"] == []


def test_the_registry_the_ledgers_and_a_parked_review_stay_whole(lab):
    lab.init()
    second, atlas = add_folder(lab.root / "second"), add_loopx_project(lab)
    lab.write("# Café\n".encode("cp1252"), second / "SPEC.md")
    lab.ok("goal", "add", "SPEC.md", "--encoding", "cp1252", "--max-bytes", "5000", "--no-subagents", cwd=second)
    lab.ok("goal", "pause", "--thread", "some-thread", cwd=second)
    add_ledger(lab, lab.project, "sqlite")
    add_ledger(lab, second, "file")
    parked = lab.ok("deliver", "--prompt", "Start.")["thread"]
    lab.model.script.append(say(FINDING))
    assert lab.ok("review", "--prompt", "Find the flaw.")["pending_answers"] == 1
    projects = (lab.project, second, atlas)

    def reports():
        commands = [(name, project) for name in ("goal", "todo", "inbox") for project in (lab.project, second)]
        commands += [("goal", atlas), ("thread", lab.project)]
        return {(name, project.name): lab.ok(name, "list", cwd=project) for name, project in commands}

    def held_by_new_threads():
        with lab.driver() as codex:
            return [oracle.held(work(lab, codex, codex.new_thread(cwd=str(project)))) for project in projects]

    reported, held = reports(), held_by_new_threads()
    assert [len(documents) for documents in held] == [2, 2, 2]
    files = [tree(project) for project in projects]
    lab.upgrade()

    assert held_by_new_threads() == held
    for command, report in reports().items():
        assert includes(report, reported[command]), (command, report, reported[command])
    assert [tree(project) for project in projects] == files
    for project in projects:
        assert_healthy(lab, project)

    returned = lab.ok("deliver", "--prompt", "Go on.")
    assert (returned["continuation"], {capture["bytes"] for capture in returned["captures"]}) == ("forked", {0})
    assert "\n".join(lab.last.texts()).count(FINDING) == 1
    assert oracle.holds(lab.last) == held[0]
    assert [link["thread"] for link in lab.ok("thread", "list")["lineage"]] == [parked, returned["thread"]]
    for project in (lab.project, second):
        lab.ok("todo", "add", "Write the exporter", cwd=project)
        assert len(lab.ok("todo", "list", cwd=project)["todos"]) == 2


def test_live_threads_are_sent_nothing_by_the_upgrade_or_by_the_move_to_the_new_command(lab, release):
    lab.init()
    add_ledger(lab, lab.project, "sqlite")
    add_foreign_hooks(lab)
    atlas = add_loopx_project(lab)
    with lab.driver() as codex:
        saved, ephemeral = codex.new_thread(), codex.new_thread(ephemeral=True)
        in_loopx = codex.new_thread(cwd=str(atlas))

        def messages():
            return {thread: work(lab, codex, thread) for thread in (saved, ephemeral, in_loopx)}

        def assert_an_edit_arrives(before):
            lab.edit()
            after = messages()
            for thread, kind in ((saved, "delta"), (ephemeral, "full")):
                assert after[thread][:-1] == before[thread]
                assert [capture[:2] for capture in oracle.captures(after[thread][-1])] == [(kind, "PLAN.md")]
                assert oracle.held(after[thread])["PLAN.md"] == lab.plan
            return after

        held = assert_an_edit_arrives(messages())
        files, trust = lab.codex_files(), lab.hook_trust()
        assert list(trust.values()) == ["trusted"] * (release.hooks + 2)  # With the two foreign ones.
        lab.upgrade()

        assert messages() == held
        held = assert_an_edit_arrives(held)
        assert_healthy(lab, lab.project)
        assert (lab.codex_files(), lab.hook_trust()) == (files, trust)

        old_commands = {hook.key: hook.command for hook in lab.listed_hooks()}
        installed = lab.ok("install", "--yes")
        assert (installed["changed"], installed["warnings"]) == (lab.codex_files() != files, [])
        new_trust = lab.hook_trust()
        assert set(new_trust) >= set(trust)
        assert list(new_trust.values()) == ["trusted"] * (len(installed["hooks"]) + 2)
        assert {key.split(":")[-3] for key in new_trust} >= {"pre_tool_use", "stop"}
        for hook in lab.listed_hooks():
            if old_commands.get(hook.key) == FOREIGN["command"]:
                assert hook.command == FOREIGN["command"]
            else:
                assert hook.command == installed["hooks"][hook.event]["command"]
                assert shlex.split(hook.command)[0] == str(lab.bin / "python")
        assert not lab.ok("install")["changed"]

        # Like `install` with a server on the control socket, this makes the loaded threads take up the new command.
        codex.call("config/batchWrite", object, edits=[], reloadUserConfig=True)
        assert messages() == held
        held = assert_an_edit_arrives(held)
    with lab.driver() as codex:
        for thread in (saved, in_loopx):
            codex.call("thread/resume", object, threadId=thread)
            assert work(lab, codex, thread) == held[thread]
    assert_healthy(lab, lab.project)


@pytest.mark.parametrize("release", ["0.2.0"], indirect=True)  # 0.1.0 had no rules and no protection.
def test_a_live_thread_keeps_its_own_plan_and_an_unapproved_change(lab):
    lab.init(OWNED)
    follow(lab, AUTH, BILLING)
    with lab.driver() as codex:
        thread = codex.new_thread()
        lab.model.script.append(patch(updating(MEMORY, WEAKENED)))
        codex.turn(thread, f"Work on {BILLING}.")
        lab.upgrade()

        work(lab, codex, thread)
        assert oracle.kinds(lab.last).count("full") == 2
        codex.compact(thread)
        work(lab, codex, thread)
    assert oracle.in_force(lab.last) == {name: (lab.project / name).read_text() for name in ("PLAN.md", BILLING)}
    assert "256 MiB" in standing_notice(lab.last)
    assert [(change["before"], change["after"]) for change in unapproved(lab)] == [(MEMORY, WEAKENED)]


def test_an_installed_plugin_stays_trusted_and_delivers(lab, release, source):
    lab.configure({"features.plugins": True})
    lab.env["PATH"] = f"{lab.bin}:{lab.env['PATH']}"
    lab.register(PLAN)
    for arguments in (["marketplace", "add", source], ["add", "loopx-context@loopx-context"]):
        result = lab.program(lab.codex, "plugin", *arguments)
        assert result.returncode == 0, result.stderr
    lab.trust_all_hooks()
    trust = lab.hook_trust()
    assert list(trust.values()) == ["trusted"] * release.hooks
    with lab.driver() as codex:
        held = work(lab, codex, thread := codex.new_thread())
        lab.upgrade()
        assert work(lab, codex, thread) == held
        lab.edit()
        work(lab, codex, thread)
        lab.assert_holds("full", "delta")
    assert lab.hook_trust() == trust
    with lab.driver() as codex:
        work(lab, codex, codex.new_thread())
    lab.assert_holds("full")
    assert_healthy(lab, lab.project)


def test_the_plugins_files_change_only_with_a_new_event(source):
    """Codex stops trusting a plugin when any of them changes."""
    old, new = (set(json.loads((root / "hooks/hooks.json").read_text())["hooks"]) for root in (source, ROOT))
    is_unchanged = all(contents(ROOT / folder) == contents(source / folder) != {} for folder in PLUGIN_FOLDERS)
    assert is_unchanged or old < new
