"""`goal approve` and `goal reject`, change by change; and `diff --check`."""

import codecs
import os
import pty
import subprocess

import pytest
from owning import MEMORY, OWNED, SCHEMA, TASK, WEAKENED, agent_edits, unapproved
from support import PROGRAM

TICKED = "- [x] Peak memory stays under 2 GiB."
WEAK = OWNED.replace(MEMORY, WEAKENED)


def on_a_terminal(desk, *arguments, answers, meanwhile=lambda: None):
    """The exit status and the screen of a command whose questions get these answers."""
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([PROGRAM, *arguments], cwd=desk.project, env=desk.env, **streams) as process:
        os.close(terminal)
        shown = b""
        with open(screen, "r+b", buffering=0) as keyboard:
            for number, answer in enumerate(answers):
                while shown.count(b"[y/N]") <= number:
                    shown += keyboard.read(9000)
                meanwhile()
                keyboard.write(f"{answer}\n".encode())
            try:
                while piece := keyboard.read(9000):
                    shown += piece
            except OSError:  # The program has ended.
                pass
    return process.returncode, shown.decode()


def weaken_by_a_command(desk, thread, text, name="PLAN.md"):
    """Save any bytes as an agent's patch, which a line of UTF-8 cannot describe."""
    thread.start_turn()
    path = desk.project / name
    path.write_bytes(text)
    change = {"type": "update", "unified_diff": ""}
    thread.complete({"type": "FileChange", "status": "completed", "changes": {str(path): change}})
    thread.hook("PostToolUse")
    assert unapproved(desk)


def test_approve_leaves_just_the_declined_change(desk, thread):
    agent_edits(thread, (MEMORY, WEAKENED), (SCHEMA, ""))
    status, screen = on_a_terminal(desk, "goal", "approve", answers="yn")
    assert status == 0 and all(words in screen for words in (MEMORY, WEAKENED, SCHEMA, "Still unapproved: 1"))
    assert [change["before"] for change in unapproved(desk)] == [SCHEMA]
    assert on_a_terminal(desk, "goal", "approve", answers="y")[0] == 0
    assert desk.run("diff").stdout.startswith(b"No change")


def test_reject_puts_back_the_chosen_line_and_keeps_the_replaced_text(desk, thread):
    agent_edits(thread, (MEMORY, TICKED), (SCHEMA, ""), ("None yet.", "Half done."))
    replaced = desk.plan
    status, screen = on_a_terminal(desk, "goal", "reject", answers="yn")
    assert (status, desk.plan) == (0, replaced.replace("2 GiB", "256 MiB"))
    command = screen.partition("Print the replaced text with:")[2].strip()
    assert desk.program("bash", "-c", command).stdout.decode() == replaced
    assert [change["before"] for change in unapproved(desk)] == [SCHEMA]
    [rejected] = desk.ok("goal", "reject", "--yes")["rejected"]
    assert (rejected["changes"][0]["before"], unapproved(desk)) == (SCHEMA, [])
    assert desk.plan.endswith(f"## Stop conditions\n\n{SCHEMA}\n")
    assert desk.ok("goal", "reject") == {"rejected": []}


def test_reject_puts_back_a_line_that_the_owner_added_after_approval(desk, thread):
    desk.write(OWNED + "- Never push to main.\n")
    thread.hook()
    agent_edits(thread, ("- Never push to main.", ""))
    assert b"- - Never push to main." in desk.run("diff").stdout
    desk.ok("goal", "reject", "--yes")
    assert desk.plan == OWNED + "- Never push to main.\n"


def test_reject_refuses_and_writes_nothing(desk, thread):
    agent_edits(thread, (MEMORY, WEAKENED))
    assert desk.error("goal", "reject")["error"] == "not_confirmed"
    assert desk.error("goal", "reject", "--yes", env={"CODEX_TOOL_CALL_ID": "1"})["error"] == "not_the_owner"
    assert on_a_terminal(desk, "goal", "reject", answers="n")[0] == 1
    os.link(desk.project / "PLAN.md", desk.root / "copy")
    assert "hard link" in desk.error("goal", "reject", "--yes")["problem"]
    os.unlink(desk.root / "copy")
    assert desk.plan == WEAK
    _, screen = on_a_terminal(desk, "goal", "reject", answers="y", meanwhile=lambda: desk.write(WEAK + "More.\n"))
    assert "has changed since it was shown" in screen
    assert (desk.plan, os.listdir(desk.project)) == (WEAK + "More.\n", ["PLAN.md"])


@pytest.mark.parametrize(
    ("bom", "encoding", "flags"),
    [(codecs.BOM_UTF8, "utf-8", []), (codecs.BOM_UTF16_BE, "utf-16-be", []), (b"", "cp1252", ["--encoding", "cp1252"])],
)
def test_reject_keeps_the_encoding_the_permissions_and_the_link(desk, bom, encoding, flags):
    def saved(text):
        return bom + f"Café\n{text}".replace("\n", "\r\n").encode(encoding)

    target = desk.write(saved(OWNED), "docs/plan.md")
    target.chmod(0o640)
    (desk.project / "PLAN.md").symlink_to("docs/plan.md")
    desk.ok("goal", "add", "PLAN.md", *flags)
    weaken_by_a_command(desk, desk.thread(), saved(WEAK))
    desk.ok("goal", "reject", "--yes")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (saved(OWNED), 0o640)
    assert (desk.project / "PLAN.md").is_symlink()


def test_reject_follows_no_link_that_has_come_since(desk, thread):
    agent_edits(thread, (MEMORY, WEAKENED))
    other = desk.write(WEAK, "other.md")

    def link():
        (desk.project / "PLAN.md").unlink()
        (desk.project / "PLAN.md").symlink_to("other.md")

    _, screen = on_a_terminal(desk, "goal", "reject", answers="y", meanwhile=link)
    assert ("not registered" in screen, other.read_text()) == (True, WEAK)


def test_diff_lists_additions_apart_and_checks_only_for_losses(desk, thread):
    added = "- [ ] Exports are gzipped."
    agent_edits(thread, (TASK, f"{TASK}\n- [ ] T3: Tidy up."))
    assert desk.run("diff", "--check").returncode == 0
    agent_edits(thread, (MEMORY, f"{WEAKENED}\n{added}"))
    [report] = desk.ok("diff")["goals"]
    assert [each["text"] for each in report["additions"]] == ["- [ ] T3: Tidy up.", added]
    result = desk.run("diff", "--check")
    assert (result.returncode, f"Added by an agent, in ## Acceptance\n+ {added}".encode() in result.stdout) == (5, True)


def test_diff_shows_a_changed_plan_that_no_new_thread_gets(desk):
    for name in "abc":
        desk.write(f"# {name}\n\n- [x] One\n- [ ] Two\n", f"plans/{name}.md")
    desk.ok("goal", "follow", "plans/*.md")
    for name in "ab":
        desk.thread().prompt(f"Work on plans/{name}.md")
    desk.write("# a\n\n- [x] One\n- [x] Two\n", "plans/a.md")
    desk.write("# b\n\n- [x] One\n- [x] Two\n", "plans/b.md")
    assert {"plans/a.md", "plans/b.md"} <= {each["goal"] for each in desk.ok("diff")["goals"] if each["ticks"]}


@pytest.fixture
def repository(desk):
    desk.git("init", "-b", "main")
    desk.write(OWNED + "\n## Public API\n\n- Keep the flags.\n", "docs/PLAN.md")
    desk.git("add", ".")
    desk.git("commit", "-m", "Plan")
    return desk


def check(desk, path="docs/PLAN.md", **options):
    return desk.run("diff", path, "--base", "main", "--check", **options)


def test_a_check_against_a_commit_needs_no_registration(repository):
    path = repository.project / "docs/PLAN.md"
    path.write_text(path.read_text().replace("[ ] T2", "[x] T2"))
    assert check(repository).returncode == 0
    repository.write(WEAK.replace("2 GiB", "2 GiB\x1b[2J"), path)
    result = check(repository, "PLAN.md", cwd=path.parent)
    assert (result.returncode, MEMORY.encode() in result.stdout, b"GiB\\x1b[2J" in result.stdout) == (5, True, True)
    assert [loss["before"] for loss in repository.ok("diff", "docs/PLAN.md", "--base", "main")["losses"]] == [MEMORY]
    path.rename(repository.project / "NEW.md")
    assert (check(repository, "NEW.md").returncode, check(repository).returncode) == (0, 5)
    assert os.listdir(repository.home) == []


def test_a_check_honours_the_shared_setting_and_before_it_the_users_own(repository):
    repository.write(OWNED, "docs/PLAN.md")
    assert check(repository).returncode == 0
    repository.write('[[rule]]\npattern = "docs/*.md"\nprotect = ["Public API"]\n', ".loopx-context.toml")
    assert check(repository).returncode == 5
    repository.ok("goal", "add", "docs/PLAN.md", "--no-protect")
    assert b"protection is off" in check(repository).stdout


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["docs/PLAN.md", "--base", "nowhere"], "unknown_revision"),
        (["docs/PLAN.md", "--base=--all"], "unknown_revision"),
        (["TYPO.md", "--base", "main"], "missing"),
        (["docs", "--base", "main"], "unreadable"),
        (["../PLAN.md", "--base", "main"], "outside_project"),
        (["--base", "main"], "usage"),
    ],
)
def test_a_check_that_cannot_be_made_is_an_error(repository, arguments, code):
    assert repository.error("diff", *arguments)["error"] == code


def test_a_check_needs_a_repository(desk):
    assert desk.error("diff", "PLAN.md", "--base", "main")["error"] == "no_repository"
