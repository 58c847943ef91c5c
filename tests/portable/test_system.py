"""`system/`, on whatever system this is."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from loopx_context import gate
from loopx_context.codex import binary
from loopx_context.errors import ContextError
from loopx_context.plans.files import read_bytes
from loopx_context.store.state import State
from loopx_context.store.table import Table
from loopx_context.system import account, commands, files, ospath, processes, quoting
from loopx_context.system.locks import Lock
from loopx_context.system.reader import Reader
from loopx_context.work import inbox, store

WORDS = ["plain", "two words", "it's", "Größe", "$HOME", "%PATH%", "a&b", "--goal=a b", "x;y", "(z)", "C:\\a b\\"]


@pytest.fixture
def root(tmp_path):
    return ospath.realpath(str(tmp_path))


def test_bytes_are_read_and_written_as_they_are(root):
    data = b"a\r\nb\n\x1ac"
    files.write_file(f"{root}/a", data)
    assert (gate.read(f"{root}/a", 99), read_bytes(Reader(), root, "a", 99)) == (data, data)
    assert (files.replace_below(root, "a", b"other", b"x"), files.replace_below(root, "a", data, b"\n")) == (
        False,
        True,
    )
    assert (files.read_file(f"{root}/a"), os.listdir(root)) == (b"\n", ["a"])


def test_a_file_that_is_open_for_a_moment_is_still_replaced(root):
    files.write_file(f"{root}/a", b"old")
    with open(f"{root}/a", "rb") as held:
        threading.Timer(0.2, held.close).start()
        files.write_file(f"{root}/a", b"new")
    assert files.read_file(f"{root}/a") == b"new"


def test_lines_are_appended(root):
    state, row = State(root), Table("{}.jsonl", int).named("log")
    assert ([state.append(row, number) for number in (1, 2)], state.lines(row)) == ([2, 4], [1, 2])


def test_a_lock_keeps_others_out_until_it_is_closed(root):
    with Lock.at(f"{root}/lock") as first, Lock.at(f"{root}/lock") as second:
        assert (first.acquire(0), second.acquire(0)) == (True, False)
    with Lock.at(f"{root}/lock") as third:
        assert third.acquire(0)


def test_a_folder_is_not_a_file(root):
    os.mkdir(f"{root}/a")
    with pytest.raises(ContextError, match="a folder"):
        read_bytes(Reader(), root, "a", 99)


def test_words_reach_a_program_as_they_are(root):
    printing = "import json, sys; print(json.dumps(sys.argv[1:]))"
    status, output = processes.run_in_shell([], quoting.join([sys.executable, "-c", printing, *WORDS]), root, 60, 999)
    assert (status, json.loads(output)) == (0, WORDS)


@pytest.mark.parametrize(
    ("shell", "line"),
    [
        ("posix", """'C:\\a b\\x' read 'it'"'"'s 5%'"""),
        ("powershell", "& 'C:\\a b\\x' read 'it''s 5%'"),
        ("cmd", '"C:\\a b\\x" read "it\'s 5"^%""'),
    ],
)
def test_quoting_for_each_shell(shell, line):
    assert quoting.join(["C:\\a b\\x", "read", "it's 5%"], shell) == line


def test_a_command_past_its_time_leaves_no_process(root):
    ticking = "import time\nwhile True: print(1, file=open('ticks', 'a')); time.sleep(0.05)"
    files.write_file(f"{root}/tick.py", ticking.encode())
    files.write_file(f"{root}/start.py", b"import subprocess, sys; subprocess.run([sys.executable, 'tick.py'])")
    seconds = 1
    while not os.path.exists(f"{root}/ticks"):  # A shell can be slow to start.
        assert processes.run_in_shell([], quoting.join([sys.executable, "start.py"]), root, seconds, 99)[0] is None
        seconds *= 2
    time.sleep(0.3)
    size = os.path.getsize(f"{root}/ticks")
    time.sleep(0.3)
    assert os.path.getsize(f"{root}/ticks") == size


@pytest.mark.parametrize(("typed", "listed"), [("plan.md", "PLAN.md"), ("caf\u00e9.md", "cafe\u0301.md")])
def test_a_name_is_spelt_as_its_folder_lists_it(monkeypatch, typed, listed):
    """A fake of macOS, which finds a file by either spelling."""
    monkeypatch.setattr(os.path, "lexists", lambda _: True)
    monkeypatch.setattr(os, "listdir", lambda _: ["Docs", "other.md", listed])
    assert ospath.as_on_disk("/p", f"docs/{typed}") == f"Docs/{listed}"
    assert commands.can_write(f"sed -i s/a/b/ {typed}", listed)


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("Get-Content PLAN.md | Select-String x 2>$null", False),
        ("type PLAN.md", False),
        ("Set-Content PLAN.md x", True),
    ],
)
def test_which_of_windows_commands_can_write(command, writes):
    assert commands.may_write(command) == writes


@pytest.mark.parametrize("command", ["sort -uo PLAN.md a", "sort --output=PLAN.md a"])
def test_sort_can_write(command):
    assert commands.can_write(command, "PLAN.md")


def test_the_first_codex_that_is_new_enough_is_chosen(monkeypatch):
    versions = {"/path/codex": "0.100.0", "/app/codex": "0.177.0", "/other/codex": "0.101.0"}
    monkeypatch.delenv("CODEX_BIN", raising=False)
    monkeypatch.setattr(subprocess, "run", lambda argv, **_: SimpleNamespace(stdout=versions[argv[0]].encode()))
    monkeypatch.setitem(sys.modules, "codex_cli_bin", None)
    monkeypatch.setattr(account, "codex_programs", lambda: list(versions))
    assert binary.find() == "/app/codex"
    del versions["/app/codex"]
    with pytest.raises(ContextError, match=r"at /path/codex is too old; .* at /other/codex is too old"):
        binary.find()


if sys.platform == "win32":
    from loopx_context.system import windows

    JUNCTION, SYMBOLIC_LINK, IN_ONEDRIVE = 0xA0000003, 0xA000000C, 0x9000001A

    def fake_status(**fields):
        usual = dict.fromkeys(("st_reparse_tag", "st_ctime_ns", "st_mtime_ns", "st_dev", "st_ino", "st_size"), 0)
        return SimpleNamespace(**{**usual, "st_mode": 0o040000, "st_nlink": 1, **fields})

    @pytest.mark.parametrize(
        ("path", "spelling"),
        [("c:\\a\\b", "C:/a/b"), ("\\\\?\\C:\\a", "C:/a"), ("\\\\?\\UNC\\host\\share\\a", "//host/share/a")],
    )
    def test_a_path_has_one_spelling(path, spelling):
        assert (ospath.spelled(path), ospath.of_url("file:///C:/a%20b")) == (spelling, "C:/a b")

    @pytest.mark.parametrize(("created", "written", "changed"), [(1, 2, 0), (2, 1, 0), (1, 1, 2)])
    def test_a_files_time_of_change_is_not_just_that_of_its_creation(monkeypatch, created, written, changed):
        monkeypatch.setattr(os, "lstat", lambda _: fake_status(st_ctime_ns=created, st_mtime_ns=written))
        monkeypatch.setattr(windows, "_change_time", lambda _: changed)
        assert gate.stamp("C:/a")[0] == 2

    def test_a_file_that_is_saved_while_we_wait_is_not_replaced(root):
        def save():
            editor.write(b"Theirs.")
            editor.close()

        files.write_file(f"{root}/a", b"")
        with open(f"{root}/a", "r+b") as editor, pytest.raises(PermissionError):
            threading.Timer(0.5, save).start()
            files.replace_below(root, "a", b"", b"Ours.")
        assert files.read_file(f"{root}/a") == b"Theirs."

    def fake_link(monkeypatch, path, target, tag=JUNCTION):
        """Wine has neither junctions nor links."""
        lstat = os.lstat
        monkeypatch.setattr(os, "lstat", lambda each: fake_status(st_reparse_tag=tag) if each == path else lstat(each))
        monkeypatch.setattr(os, "readlink", lambda _: target)

    @pytest.mark.parametrize(
        ("tag", "target", "problem"),
        [
            (JUNCTION, "\\\\?\\C:\\Windows", "leads out of the project"),
            (SYMBOLIC_LINK, "..", "leads out of the project"),
            (SYMBOLIC_LINK, "\\\\.\\pipe\\none", "another computer"),
        ],
    )
    def test_a_link_leads_nowhere_outside_the_project(monkeypatch, root, tag, target, problem):
        fake_link(monkeypatch, f"{root}/docs", target, tag)
        with pytest.raises(ContextError, match=problem):
            read_bytes(Reader(), root, "docs/win.ini", 99)

    def test_a_folder_in_onedrive_is_no_link(monkeypatch, root):
        fake_link(monkeypatch, f"{root}/docs", "", IN_ONEDRIVE)
        assert gate.entry(f"{root}/docs") == gate.FOLDER

    def test_a_link_that_comes_after_the_check_is_not_opened(monkeypatch, root):
        os.mkdir(f"{root}/docs")
        files.write_file(f"{root}/docs/a", b"")
        monkeypatch.setattr(windows, "fstat", lambda _: windows.Status(fake_status(st_reparse_tag=JUNCTION)))
        with pytest.raises(OSError, match="it is a link"):
            files.open_below(root, "docs/a")

    def test_a_ledger_that_another_program_keeps_open_loses_nothing(root):
        store.create(root, "sqlite")
        other = sqlite3.connect(f"{root}/.loopx-context/ledger.sqlite")
        with other:
            other.execute("INSERT INTO records VALUES ('theirs', 'a', '{}')")
        with pytest.raises(ContextError), store.writing(root) as ledger:
            inbox.add(ledger, "Ours.")
        other.close()
        with store.writing(root) as ledger:
            assert ledger.get("theirs", "a") == b"{}"

    def test_the_apps_own_codex_is_found_and_none_in_the_project(monkeypatch, root):
        os.makedirs(f"{root}/OpenAI/Codex/bin/1a2b")
        for path in ("OpenAI/Codex/bin/1a2b/codex.exe", "codex.exe"):
            files.write_file(f"{root}/{path}", b"")
        monkeypatch.chdir(root)
        for name, value in {"LOCALAPPDATA": root, "USERPROFILE": root, "PATH": "."}.items():
            monkeypatch.setenv(name, value)
        assert account.codex_programs() == [f"{root}/OpenAI/Codex/bin/1a2b/codex.exe"]

    def test_the_hook_command_has_nothing_that_powershell_5_lacks_or_expands():
        argv = ["C:\\a b\\python.exe", "-c", "import a; a.b()", "C:/Größe"]
        command = quoting.for_any_shell(argv)
        assert (quoting.words_of(command), set(command) & set("|&$`'")) == (argv, set())
        with pytest.raises(ContextError, match="cannot be quoted"):
            quoting.for_any_shell(["C:\\$a\\python.exe"])
