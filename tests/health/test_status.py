"""`status` and `log`."""

from loopx_context import capture


def test_status_and_log_count_only_what_arrived(desk, thread):
    thread.hook(land=False)
    thread.hook()
    stale = desk.thread()
    stale.hook()
    desk.edit()
    thread.append("event_msg", {"type": "task_started", "turn_id": "next"})
    thread.hook()
    newest, older = desk.ok("status")["threads"]
    assert (newest["goals"][0]["holds"], older["goals"][0]["holds"]) == ("current", "stale")
    assert (newest["deliveries"], newest["bytes_sent"]) == (2, sum(len(m.encode()) for m in thread.messages))
    assert newest["bytes_saved"] == len(capture(desk.plan, name="PLAN.md").encode()) - len(thread.messages[1].encode())
    rows = desk.ok("log", "--thread", thread.id)["deliveries"]
    assert [(row["reason"], row["confirmed"]) for row in rows] == [("cold", False), ("cold", True), ("changed", True)]
    assert b"\x1b[32m    + - [ ] Late task" in desk.run("log", env={"FORCE_COLOR": "1", "TERM": "xterm"}).stdout
    assert b"\x1b[32m" not in desk.run("log", env={"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": "1"}).stdout
    thread.compact()
    assert "Lacks PLAN.md: the thread was compacted" in desk.run("status").stdout.decode()


def held(desk):
    [goal] = desk.ok("status")["threads"][0]["goals"]
    return goal["holds"], goal["reason"], goal["withheld"]


def test_a_deleted_goal_is_not_called_current(desk, thread):
    thread.hook()
    (desk.project / "PLAN.md").unlink()
    assert held(desk) == ("last-good", "cold", False)
    assert b"PLAN.md is missing" in desk.run("status").stdout


def test_a_withheld_goal_is_shown_with_its_reason(desk, thread):
    thread.append("event_msg", {"type": "task_started", "turn_id": "turn", "model_context_window": 1000})
    thread.hook()
    assert held(desk) == ("none", "too-large", True)
    assert b"withheld" in desk.run("status").stdout


def test_status_counts_blocked_tasks_among_the_open_ones(desk):
    desk.register("- [x] Parse.\n- [!] Deploy.\n- [ ] Announce.\n")
    [progress] = desk.ok("status")["progress"]
    assert [progress[f"tasks_{state}"] for state in ("done", "open", "blocked")] == [1, 2, 1]
    assert (progress["blocked"], progress["next_task"]) == (["- [!] Deploy."], "- [ ] Announce.")
    needs, _, plans = desk.run("status").stdout.decode().partition("\nPlans\n")
    assert ("Blocked in PLAN.md: - [!] Deploy." in needs, "1 of 3 tasks done, 1 blocked" in plans) == (True, True)


def test_a_plan_that_cannot_be_parsed_is_unfinished_and_the_user_is_told_why(desk):
    broken = '{"tasks": [{"id": 1, "status": "done"},\n]}'
    desk.register(broken, "prd.json")
    desk.write(broken, "plans/next.json")
    desk.ok("goal", "follow", "plans/*.json")
    report = desk.ok("status")
    assert report["rules"][0]["plans"] == [{"plan": "plans/next.json", "finished": False, "dormant": False}]
    for problem in (*report["goals"][0]["problems"], *report["rules"][0]["problems"]):
        assert "cannot count as finished, because its JSON is not valid (line " in problem
    assert b"prd.json cannot count as finished" in desk.run("doctor").stdout
    assert (len(report["goals"][0]["problems"]), len(report["rules"][0]["problems"])) == (1, 1)
