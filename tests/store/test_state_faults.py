"""A state directory that is damaged, unwritable or full."""

import fcntl
import json
import os
import shutil
import stat
import sys
from pathlib import Path

import pytest
from owning import MEMORY, OWNED, WEAKENED, agent_edits, unapproved
from support import PLAN, tree

from loopx_context.codex.hooks import definitions
from loopx_context.delivery import commit, hook_call
from loopx_context.plans import projects, registry
from loopx_context.store import journal, state

# File modes do not stop root, so the writes fail where our code asks the system for them.
UNWRITABLE = {
    "read-only": (
        "def guard(event, args):\n"
        "    writes = event == 'open' and args[2] & 3 or event in ('os.mkdir', 'os.rename', 'os.remove', 'os.utime')\n"
        "    if writes or event == 'open' and args[2] & 64: raise OSError(30, 'Read-only file system')\n"
        "sys.addaudithook(guard)"
    ),
    "full-disk": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
}


def test_a_damaged_or_deleted_cache_changes_nothing(desk, thread):
    thread.hook()
    thread.hook()
    for path in Path(desk.state.path("cache")).iterdir():
        path.write_bytes(path.read_bytes().replace(b"STOP", b"GOGO")[:-1])
    assert thread.sent() == []
    shutil.rmtree(desk.state.path("cache"))
    desk.edit()
    assert (thread.sent(), thread.holds) == (["delta"], {"PLAN.md": desk.plan})


@pytest.mark.parametrize("fault", UNWRITABLE.values(), ids=UNWRITABLE)
def test_an_unwritable_state_directory_does_not_stop_delivery(desk, thread, monkeypatch, fault):
    ephemeral = {"transcript_path": None, "land": False}
    assert thread.sent(**ephemeral) == ["full"]
    argv = [
        sys.executable,
        "-B",
        "-c",
        f"import sys\n{fault}\nfrom loopx_context.hook import main; main()",
        desk.state.home,
    ]
    monkeypatch.setattr(definitions, "hook_argv", lambda _: argv)
    assert [thread.sent(event, **ephemeral) for event in ("PostToolUse", "UserPromptSubmit")] == [[], ["full"]]
    assert (thread.sent(), thread.sent()) == (["full"], [])
    desk.edit()
    assert (thread.sent("PostToolUse"), thread.warnings) == (["delta"], [])
    read = [sys.executable, "-B", "-c", f"import sys\n{fault}\nfrom loopx_context.cli.main import main; main()"]
    revision = thread.messages[-1].split()[3][-16:]
    assert desk.program(*read, "read", "--all", "--capture", revision).stdout.decode() == desk.plan


def test_protection_and_approval_need_no_snapshots(desk):
    Path(desk.state.prepare("snapshots")).write_text("A file is in the way.")
    desk.write(OWNED)
    desk.ok("goal", "add", "PLAN.md")
    thread = desk.thread()
    thread.hook()
    [warning] = agent_edits(thread, (MEMORY, WEAKENED))
    assert 'changed "Acceptance"' in warning
    desk.ok("goal", "approve", "--yes")
    assert unapproved(desk) == []


def test_pruning_keeps_its_bounds_and_the_last_good_text(desk, thread, monkeypatch):
    for number in range(5):
        Path(desk.state.prepare(f"cache/filler-{number}")).write_bytes(b"x" * 1000)
    for path in Path(desk.state.home).glob("[sl]*/*"):
        os.utime(path, (0, 0))
    monkeypatch.setattr(state, "MAX_BYTES", 2500)
    commit.prune_now_and_then(desk.state)
    assert (os.listdir(desk.state.path("snapshots")), len(os.listdir(desk.state.path("cache")))) == ([], 2)
    (desk.project / "PLAN.md").unlink()
    assert desk.ok("read", "--all")["text"] == PLAN
    for _ in range(400):
        journal.append(desk.state, journal.JournalLine(1, 0.0, problem="x" * 10_000))
    assert (
        journal.MAX_BYTES
        < sum(path.stat().st_size for path in Path(desk.state.home).glob("journal*"))
        < 2 * (journal.MAX_BYTES + 11_000)
    )


@pytest.mark.parametrize("content", ["{broken", json.dumps({"format": 2, "projects": {}})])
def test_an_unreadable_registry_is_reported_once_and_never_overwritten(desk, content):
    desk.register()
    Path(desk.state.prepare("registry.json")).write_bytes(content.encode())
    assert "registry.json" in desk.error("goal", "add", "PLAN.md")["message"]
    thread = desk.thread()
    assert (thread.hook(), thread.hook(), len(thread.warnings)) == ("", "", 1)
    assert tree(desk.home)[desk.state.path("registry.json")] == content.encode()


def test_every_lock_is_on_a_file_that_is_open_for_writing(desk, thread, monkeypatch):
    """NFS refuses any other exclusive lock."""
    flock, locked = fcntl.flock, []

    def as_on_nfs(handle, operation):
        is_writable = fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        locked.append(is_writable and stat.S_ISREG(os.fstat(handle).st_mode))
        flock(handle, operation)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    registry.set_paused(desk.state, projects.find(desk.state, str(desk.project)), None, paused=False)
    hook_call.serve(desk.state, thread.stdin(), lambda _: None)
    assert locked == [True, True]
