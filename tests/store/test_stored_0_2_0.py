"""All that release 0.2.0 stored still opens. tests/stored/0.2.0/README.md says what is there.

These tests use only the command line and the hook command, so they hold however the source is arranged.
"""

import json
import shutil

import oracle
import pytest
from loopx_samples import STATE_FILE, registry, row
from support import ROOT, Transcript
from xxhash import xxh3_128_hexdigest

STORED = ROOT / "tests/stored/0.2.0"
STORED_ROOT = "/srv/stored"
PROJECTS = ("project", "night", "atlas", "team", "errands", "plain")

EDITOR = "01a2b76c-a9d7-79c3-81ae-781d2d706d1e"  # The thread that weakened the plan.
EPHEMERAL = "01a2b76c-ae7b-71e1-8956-b60058bdcae2"
CHOOSER = "01a2b76c-b150-75a1-8058-6496b8252893"  # Its prompt named BILLING.
PLANNER = "01a2b76c-b518-70c0-97b4-7823b2cb6c33"  # Its plan was approved in Plan mode.
RUNNER = "01a2b76c-ce2d-76a3-91db-aee69366cc00"  # The working thread for AUTH.
EDITORS_TRANSCRIPT = f"home/.codex/sessions/2026/12/27/rollout-2026-12-27T12-14-41-{EDITOR}.jsonl"

AUTH, BILLING = "plans/auth.md", "plans/billing.md"
MEMORY, WEAKENED = "- [ ] Peak memory stays under 256 MiB.", "- [ ] Peak memory stays under 2 GiB."
CURRENT_PLAN = (STORED / "project/PLAN.md").read_text(encoding="utf-8")
APPROVED_PLAN = CURRENT_PLAN.replace(WEAKENED, MEMORY)
SHARED_FILE_DIGEST = "4e1f09153a30aedd"


def hashed(*parts):
    return xxh3_128_hexdigest("\0".join(parts).encode())


def hashed_names(root):
    """The names in the state directory that depend on where the projects are, as 0.2.0 works them out."""
    project, night, atlas, team = (f"{root}/{name}" for name in ("project", "night", "atlas", "team"))
    keys = [
        *([f"{root}/{name}"] for name in PROJECTS),  # chronicles/, ledgers/, rosters/ and runs/last-*
        [project, "PLAN.md"],  # accepted/ and last-good/
        [night, AUTH],  # bindings/ and last-good/
        [night, BILLING],  # last-good/
        [atlas, STATE_FILE],  # last-good/
        [atlas, "GOAL.md"],  # last-good/
        [atlas, "loopx:atlas"],  # accepted/
        [atlas, "atlas"],  # loopx/
        [night, AUTH, ""],  # runs/
        [team, SHARED_FILE_DIGEST],  # told/
    ]
    return [hashed(*key) for key in keys]


def thread_names(root):
    """Likewise for threads/, where a name is the remainder of a transcript's path by a prime."""
    records = [json.loads(path.read_bytes()) for path in sorted(STORED.glob("state/threads/*"))]
    transcripts = [record["transcript"].replace(STORED_ROOT, root) for record in records if record["transcript"]]
    return [f"{int.from_bytes(transcript.encode()) % (2**128 - 159):032x}" for transcript in transcripts]


def unpack(user, runner=RUNNER):
    """Give `user` the stored projects and state, as if 0.2.0 had written them under the user's root."""
    root = str(user.root)
    replacements = {STORED_ROOT: root, RUNNER: runner, hashed(RUNNER): hashed(runner)}
    for names in (hashed_names, thread_names):
        replacements.update(zip(names(STORED_ROOT), names(root), strict=True))

    def moved(text):
        for old, new in replacements.items():
            text = text.replace(old, new)
        return text

    for name in PROJECTS:
        (user.root / name).mkdir(exist_ok=True)
        for path in files(STORED / name):
            user.write(path.read_bytes(), user.root / path.relative_to(STORED))
    for path in files(STORED / "state"):
        name = moved(path.relative_to(STORED / "state").as_posix())
        user.write(moved(path.read_bytes().decode()), user.home / ".local/state/loopx-context" / name)


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def user(desk):
    unpack(desk)
    return desk


def todo_texts(user, project):
    return [todo["text"] for todo in user.ok("todo", "list", cwd=project)["todos"]]


def test_an_agents_change_is_still_unapproved_with_both_wordings(user):
    captures = oracle.captures(user.thread().hook())
    [notice] = [body.decode() for kind, name, _, body in captures if (kind, name) == ("notice", "PLAN.md")]
    assert "256 MiB" in notice
    assert "2 GiB" in notice
    [change] = user.ok("status")["goals"][0]["unapproved"]
    assert (change["before"], change["after"]) == (MEMORY, WEAKENED)
    assert (change["author"], change["thread"]) == ("agent", EDITOR)
    user.ok("goal", "approve", "--yes")
    assert user.ok("status")["goals"][0]["unapproved"] == []


def test_the_approved_text_outlives_the_snapshots(user):
    shutil.rmtree(user.home / ".local/state/loopx-context/snapshots")
    [goal] = user.ok("diff", "PLAN.md")["goals"]
    assert goal["since"] == oracle.digest(APPROVED_PLAN.encode())
    assert [(change["removed"], change["added"]) for change in goal["changes"]] == [([MEMORY], [WEAKENED])]


def test_a_rule_keeps_its_settings(user):
    night = user.root / "night"
    [rule] = user.ok("goal", "list", cwd=night)["rules"]
    assert (rule["patterns"], [plan["plan"] for plan in rule["plans"]]) == (["plans/*.md"], [AUTH, BILLING])
    user.write("- [ ] A small plan.\n", night / "plans/small.md")
    user.write("- [ ] Over the rule's limit of 5,000 bytes.\n" * 200, night / "plans/large.md")
    assert "plans/small.md" in user.thread(night).prompt("Work on plans/small.md")
    assert "plans/large.md" not in user.thread(night).prompt("Work on plans/large.md")


def test_a_thread_still_gets_the_plan_that_it_chose(user):
    night = user.root / "night"
    assert Transcript(user, CHOOSER, night).prompt() & {AUTH, BILLING} == {BILLING}
    assert BILLING not in user.thread(night).prompt()


def test_a_plan_from_plan_mode_can_still_be_read(user):
    result = user.run("read", "--all", "--thread", PLANNER, cwd=user.root / "plain")
    assert result.stdout == b"# Export\n\n- Write the header.\n- Write each row.\n"


def test_a_thread_with_no_transcript_is_not_sent_its_plan_again(user):
    def is_sent_the_plan(thread_id):
        thread = Transcript(user, thread_id, user.project)
        thread.hook(transcript_path=None)
        return "PLAN.md" in thread.holds

    assert not is_sent_the_plan(EPHEMERAL)
    assert is_sent_the_plan("another-thread")


def test_an_edit_is_traced_to_a_thread_that_only_the_roster_lists(user):
    (user.home / ".local/state/loopx-context/journal.jsonl").unlink()
    editor, other = Transcript(user, EDITOR, user.project), user.thread()
    editor.path = user.write(editor.path.read_bytes(), user.root / EDITORS_TRANSCRIPT)
    other.hook()
    text = CURRENT_PLAN.replace("loses nothing", "loses little")
    (user.project / "PLAN.md").write_bytes(text.encode())
    patched = {str(user.project / "PLAN.md"): {"type": "add", "content": text}}
    editor.complete({"type": "FileChange", "status": "completed", "changes": patched})
    other.hook()
    [change] = [each for each in user.ok("status")["goals"][0]["unapproved"] if "little" in each["after"]]
    assert (change["author"], change["thread"]) == ("agent", EDITOR)


def test_what_the_user_was_told_once_is_not_repeated(user):
    team = user.root / "team"
    clone = shutil.copytree(team, user.root / "clone")
    told, untold = user.thread(team), user.thread(clone)
    told.hook()
    untold.hook()
    assert (len(told.warnings), len(untold.warnings)) == (0, 1)


def test_only_the_accepted_files_of_a_loopx_goal_are_sent(user):
    atlas = user.root / "atlas"
    documents = [{"kind": "goal_doc", "path": name} for name in ("GOAL.md", "PRIVATE.md")]
    user.write("Not for the model.\n", atlas / "PRIVATE.md")
    user.write(registry(row(atlas, authority_sources=documents)), atlas / ".loopx/registry.json")
    assert user.thread(atlas).prompt() == {STATE_FILE, "GOAL.md"}


def test_a_loopx_goal_stays_stopped_while_its_registry_is_unreadable(user):
    atlas = user.root / "atlas"
    user.write("{", atlas / ".loopx/registry.json")
    thread = user.thread(atlas)
    assert thread.prompt() == set()
    assert "Year-end freeze" in "".join(thread.messages)


def test_after_a_compaction_the_last_good_text_stands_in_for_a_missing_plan(user):
    (user.project / "PLAN.md").unlink()
    thread = Transcript(user, EPHEMERAL, user.project)
    thread.hook("PostCompact", transcript_path=None)
    thread.hook("SessionStart", source="compact", transcript_path=None)
    assert thread.holds["PLAN.md"] == CURRENT_PLAN


def test_the_journal_and_the_snapshots_tell_what_was_sent(user):
    night = user.root / "night"
    sent = [each for each in user.ok("log", "--thread", RUNNER, cwd=night)["deliveries"] if each["goal"] == AUTH]
    texts = [user.run("read", "--all", "--capture", each["revision"], cwd=night).stdout for each in sent]
    assert [text.count(b"[x]") for text in texts] == [2, 3, 4, 5]


def test_a_plan_keeps_its_working_thread_its_last_review_and_its_last_run(user):
    night = user.root / "night"
    working = user.ok("thread", "list", "--plan", AUTH, cwd=night)
    assert (working["thread"], [link["origin"] for link in working["lineage"]]) == (RUNNER, ["started", "forked"])
    status = user.ok("status", cwd=night)
    assert status["last_review"]["answer"] == "The login form has no test."
    last_run = status["last_run"]
    assert (last_run["outcome"], last_run["turns"], last_run["answer"]) == ("limit", 2, "Step 2 is done.")


def test_a_run_that_was_killed_after_three_turns_goes_on_with_the_fourth(lab):
    night = lab.root / "night"
    night.mkdir()
    with lab.driver() as codex:  # Codex's own files are not stored, so a new thread stands in for the run's.
        codex.turn(thread := codex.new_thread(cwd=str(night)))
    unpack(lab, runner=thread)
    result = lab.run("deliver", "--until-done", "--plan", AUTH, "--max-turns", "4", "--json", cwd=night)
    report = json.loads(result.stdout)
    assert (report["outcome"], report["turns"], report["tasks_done"]) == ("limit", 4, 5)
    assert [request.thread for request in lab.model.work[1:]] == [thread]
    assert oracle.holds(lab.last)[AUTH] == (night / AUTH).read_text()


def assert_the_ledger_is_whole(user, project):
    [todo], [request] = user.ok("todo", "list", cwd=project)["todos"], user.ok("inbox", "list", cwd=project)["requests"]
    assert (todo["text"], todo["note"], todo["revision"]) == ("Write the importer", "Half done", 3)
    assert (request["text"], request["remaining_work"]) == ("Validate the migration", "Run it on staging")
    report = user.ok("inbox", "report", request["id"], "--update-id", "u2", "--text", "Ran it", cwd=project)
    assert report["status"] == "done"


@pytest.mark.parametrize("name", ["project", "errands"], ids=["sqlite", "file"])
def test_a_ledger_opens(user, name):
    shutil.rmtree(user.home / ".local/state/loopx-context/ledgers")
    assert_the_ledger_is_whole(user, user.root / name)


@pytest.mark.parametrize(("name", "store"), [("project", "sqlite"), ("errands", "file")])
def test_a_ledger_is_restored_from_its_copy(user, name, store):
    project = user.root / name
    shutil.rmtree(project / ".loopx-context")
    assert user.ok("work", "init", "--restore", cwd=project)["store"] == store
    assert_the_ledger_is_whole(user, project)


def test_a_ledger_that_was_lost_earlier_can_still_be_restored(user):
    night = user.root / "night"
    assert todo_texts(user, night) == ["Renew the certificate"]
    user.ok("work", "init", "--restore", cwd=night)
    assert todo_texts(user, night) == ["Rotate the keys", "Renew the certificate"]
