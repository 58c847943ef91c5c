# ruff: noqa: RUF001
"""Whether a plan is finished, in the forms that people and agents write. The cases are model-labelled."""

import pytest

from loopx_context.document.doc import Doc

TICKED = "# Export\n\n## Tasks\n\n- [x] Read the rows\n- [x] Write the file\n"


def phases(*lines):
    return "# Plan\n\n" + "".join(f"## Phase {number}: Part\n{line}\n\n" for number, line in enumerate(lines, 1))


def table(header, *rows):
    return "\n" + "".join(f"| {row} |\n" for row in (header, " | ".join("---" for _ in header.split("|")), *rows))


# Each of these, below a list of ticked tasks, leaves work to do.
MORE_WORK = [
    "- [P] Send it",
    "## Legend\n- [ ] Draw the legend\n- [ ] Toggle series",
    # Boxes
    *(f"- {box} Zip it" for box in ("[ ]", "[]", "[  ]", "[?]", "[!]", "[>]", "[~]", "[-]", "[o]", "[⏳]", "[WIP]")),
    *(f"{bullet}[ ] Zip it" for bullet in ("-", "", "* ", "3. ", "3) ", "2.1 ", "> - ", "\t- ", "• ", "- 3. ", "- **")),
    "a. [ ] Zip it",
    "- [needs-info] Zip it",
    "\n## Zip it\nStatus - pending",
    "\n## Packing\n- ✅ Zip it\n- ✅ Sign it\n- Send it",
    "\n## Packing\n1. Zip it ✅\n2. Sign it (done)\n3. Send it",
    "- [x] Migrate\n  - `blocked`: no access",
    "- `todo`: Zip it",
    *(f"\n## Remaining\n- {work}" for work in ("No retries yet", "Empty files crash it", "Zero-downtime deploy")),
    "\n## Blockers\n- None of the keys work",
    "- [x] Build it (VS Code untested)",
    "- [x] 部署：API 未测试",
    "- [ ]",
    "- [ ] [Zip it](docs/zip.md)",
    "- 【 】压缩",
    "- ☐ Zip it",
    "- Zip it [ ]",
    "### [ ] Zip it",
    "### Step 3: Zip it [ ]",
    "### Step 3: [ ] Zip it",
    "- [ ] ~~Gzip~~ Zip it",
    "## Later\n- [ ] Zip it",
    # Statuses
    *(
        f"\n## Zip it\n{line}"
        for line in (
            *("**Status:** in progress", "**Status:** Not started", "**Status**: pending", "Status: pending"),
            *("- Status: `todo`", "_Status_: needs rework", "> **Status:** 🟡 Active", "STATUS: 80%", "State: blocked"),
            *("Status: mostly done", "Status: done, pending review", "Status: Complete except for the tests"),
            *("Status: ✅ Partially complete", "Progress: 2/5", "**Owner:** Ann | **Status:** waiting for Bo"),
            *("Status: not complete", "**Status:**\nIn progress", "### Status\n\nIn progress", "Done: no"),
            *(
                "状态：进行中",
                "**状態**: 未着手",
                "상태: 진행 중",
                "Statut : en cours",
                "Status: offen",
                "Статус: в работе",
            ),
        )
    ),
    "- Zip it — status: started",
    # Words and symbols
    *("- TODO: zip it", "TODO: zip it", "- Zip it (in progress)", "- Zip it — pending", "- 🚧 Zip it", "- ❌ Zip it"),
    *("- **Blocked:** zip it", "- Zip it (blocked on the licence)", "## Step 3: Zip it (WIP)", "## ⏳ Step 3: Zip it"),
    # Remarks
    *(
        f"- [x] Zip it{remark}"
        for remark in (
            *(" (skipped)", " — skipped, no time", " (stub only)", " (stubbed for now)", " - NOT DONE", " SKIPPED"),
            *(" (not tested)", " (2 tests still failing)", " *(deferred to v2)*", " [blocked by #4]", ": skipped"),
            *(" (TODO: large files)", " (partially implemented)", " (could not run it here)", " ❌", "（已跳过）"),
            *(" (done except for Windows)", "\n  - Skipped: no licence", "\n  - TODO: large files", " (pendiente)"),
            *("\n  Note: not tested on Windows", " (won't work yet; needs review)", " — tests not yet written"),
        )
    ),
    "- [x] SKIPPED: zip it",
    "- [x] (deferred) Zip it",
    # Sections
    *(
        f"\n{heading}\n- Zip it"
        for heading in (
            *("## TODO", "## Still to do", "## Remaining work", "## 🚧 In Progress", "## Next steps", "## Blockers"),
            *("## What's left", "**Remaining:**", "Not done yet:", "## 待办", "## Pendiente", "## Failed"),
            "## Backlog\n### Files",
        )
    ),
    "\nRemaining: zip it",
    # Tables
    table("Task | Status", "Zip | Done", "Mail | Scheduled"),
    table("Task | Status | Notes", "Zip | ✅ | ", "Mail | | "),
    table("Status | Task", "🟢 | Zip", "🟡 | Mail"),
    table("Task | Done?", "Zip | yes", "Mail | no"),
    table("Task | Progress", "Zip | 100%", "Mail | 60%"),
    table("Task | Code | Tests", "Zip | [x] | [ ]"),
    table("Task | Status", "Zip | Done (not tested)"),
    table("Task | Status", "Zip | Waiting on legal"),
    table("Tâche | Statut", "Zip | Terminé", "Mail | À faire"),
    "\nTask | Status\n--- | ---\nZip | todo",
    # What must hide nothing
    "```sh\nmake\n\n- [ ] Zip it",
    "```sh\nmake\n\n- [ ] Zip it\n\n```sh\nmake\n```",
    "```markdown\n```sh\nmake\n```\n```\n- [ ] Zip it\n```markdown\n```sh\nmake\n```\n```",
    "- [x] Strip `<!--`\n- [ ] Strip `-->`",
    "<!-- a note\n- [x] Zip it",
    "<!-- 3 --> - [ ] Zip it",
    "<details>\n<summary>More</summary>\n\n- [ ] Zip it\n</details>",
    "\nLegend:\n- [x] done\n- [ ] open\n\n- [ ] Zip it",
    "\n## Key tasks\n- [ ] Zip it",
    "- [x] Zip it\n  - [x] Done\n  - [ ] Review",
]

# None of these does.
NO_MORE_WORK = [
    "- [ ]* Zip it",
    "## Report form\n**Status:** `[DONE | FAILED]`",
    "- [x] Test very slow, failed, and empty calls",
    "## Format\n- **[P]**: Can run in parallel\n\n## Notes\n- [P] tasks touch different files",
    "- [x] Add the columns: Todo, In Progress, Done",
    "- [x] Add the order status: pending",
    "- [x] Wire it (completed: parser; remaining: none).",
    "- [x] Icons\n  - Show ❌ on failure and ✅ on success\n  - Keep them small",
    "## Anti-patterns\n- ❌ Global state",
    *(
        "-[x] Zip it",
        "- [ x] Zip it",
        "- [✓] Zip it",
        "- [DONE] Zip it",
        "- [ ] ~~Zip it~~",
        "- [-] Zip it (cancelled)",
    ),
    *("- [docs](a.md)", "- [1] A footnote", "[a]: https://example.com", "- Returns `[]`", "- Takes a string[]"),
    "- A plain note",
    # Words in titles
    *(
        f"- [x] {title}"
        for title in (
            *("Show pending orders", "Retry failed jobs", "TODO list page", "Remove the last TODO", "Add a stub"),
            *("**Blocked users** page", "Phase 2: Partial refunds", "Mail (failed logins only)", "T4: Mark as failed"),
            *("States (pending, paid, failed)", "Tests (120 passed, 3 skipped)", "Upload (retry if failed)"),
            *("Set `status: pending`", 'Badge — "In progress"', "Zip it (was blocked, now fixed)", "Show ❌ on errors"),
            *("Status: show it in the header", "Sync\n  - Skipped files are logged", "Sync\n  - Blocked by: none"),
            *("Log in (no longer blocked)", "Set the state to PENDING", "显示未完成的订单"),
        )
    ),
    # Prose, legends and examples
    "\nNothing is pending. The status of a job is shown while it is in progress.",
    "\nTick each [ ] as you go.",
    "\nLegend: ✅ done, ⏳ pending",
    "\n✅ done · 🚧 in progress · ❌ blocked",
    "\n> `[ ]` open, `[x]` done",
    "\n- `[ ]` not started\n- `[~]` in progress\n- `[x]` done",
    "\n**Status legend:**\n- ⬜ Not started\n- ✅ Done",
    table("Symbol | Meaning", "⏳ | Waiting", "✅ | Done"),
    table("Status | Description", "pending | Not yet picked up", "done | Finished"),
    "<!-- - [ ] Zip it -->",
    "<!--\n- [ ] Zip it\nStatus: pending\n-->",
    "```markdown\n```sh\nmake\n```\n- [ ] An example\n```",
    "- ```md\n  - [ ] An example\n  ```",
    "> ```\n> - [ ] An example\n> ```",
    # Other things with a status or a symbol
    "\n## API\nStatus: 404 Not Found",
    "\n## Model\n- status: string\n- `status`: pending by default",
    table("Mark | State", "[ ] | open", "[x] | done"),
    "\n## Design\nState: kept in Redis",
    "\n## Out of scope\n- ❌ Excel",
    "\n## Rules\n- ✅ Stream rows\n- ❌ Load them all",
    "\n## 🔄 Rollback\nRevert the commit.",
    "\n## Future work\n- Zip it",
    *(
        f"\n## Blockers\n- {nothing}"
        for nothing in ("None", "[None yet]", "**None** at this time.", "No known blockers", "N/A", "暂无")
    ),
    "\n## To do\n- Nothing left to do - see the changelog",
    "\n## Remaining\n- Nothing, all done",
    "\n## In progress\n_(empty)_",
    "\nBlocked: no",
    "\n## Findings\n- Rows stream ✅\n- Memory is flat\n- CSV is quoted",
    table("Status | When", "200 | Found", "404 | Not found"),
    table("Library | Streams | Typed", "csv | ✅ | ❌"),
    table("Decision | Status", "Use CSV | Accepted"),
    "\n## Zip it\n**Status:** ✅ Complete (2026-03-04)",
    "\n## Zip it\nStatus: won't do",
]

UNFINISHED = [
    "# OAuth\n## Prerequisites" + table("Item | Status", "Node | ✅") + "## Steps\n1. Add it\n2. Test it\n",
    "# OAuth\n## Current state\n- ✅ Login works\n## Implementation\n### Step 1: Add the provider\nWrite it.\n",
    "",
    "# Plan\n\n1. Read the rows\n2. Write the file\n",
    "---\n\n- [ ] Read the rows\n\n---\n\n- [x] Write the file\n",
    "---\nOwner: Ann\n- [ ] Read the rows\n---\n- [x] Write the file\n",
    "---\nstatus: in-progress\n---\n# Plan\n",
    "---\nstatus: done\n---\n```\n",
    "---\ntodos:\n  - id: a\n    status: completed\n  - id: b\n    status: pending\n---\n- [x] Read\n",
    "# Plan\n**Status:** Complete\n\n- [x] Read\n- [ ] Write\n",
    "# Plan\nStatus: in progress\n\n- [x] Read\n",
    "# Plan\nStatus: done\n\n- ✅ Read\n- Write\n",
    phases("Status: complete", "Some prose."),
    "# Plan\n## Phase 1: Read ✅\n## Phase 2: Write\n",
    "# Plan\n## Phase 1: Read ✅\n- [x] Rows\n## Phase 2: Write\n- Files\n## Phase 3: Zip\n",
    "# Plan\n## Reading (done)\n## Writing\n",
    "# Plan\n## ~~Step 1~~\n## Step 2\n",
    "# Plan\n**Step 1: Read** ✅\n\n**Step 2: Write**\n",
    "# Plan\n1. Read — done\n2. Write\n3. Zip\n4. Mail\n",
    "# Plan\n- ✅ Read\n- 🔥 Write\n",
    "# Plan\n- 🟢 Read\n- 🔴 Write\n",
    "# Plan\n✅ Read\n⚠️ Write\n",
    "# Plan\n- ✅ Read\n- ✅ Write (skipped)\n",
    "# Plan\nTask 1: complete\nTask 2: in progress\n",
    "# Todo\n- Write\n\n# Done\n- Read\n",
    "# Plan\n## Done\n- Read\n- Write\n## Milestone 2\n- Zip\n",
    "# Plan\n## Steps\n1. Read\n2. Write\n## Success criteria\n- ✅ Fast\n- ✅ Small\n- ✅ Safe\n",
    "# Plan\n## What we have\n- ✅ A reader\n- ✅ A parser\n## Steps\n1. Write\n",
    "# Plan\n" + table("Library | Streams", "csv | ✅") + "\n## Steps\n1. Write\n",
    "# Plan\n" + table("Task | Owner", "~~Read~~ | Ann", "Write | Bo"),
    "* Plan\n** DONE Read\n** NEXT Write\n",
    ("a.json", '{"tasks": [{"id": 1, "status": "done"},]}'),
    ("a.json", '[{"name": "a", "done": true}, {"name": "b", "done": false}]'),
    ("a.json", '[{"name": "a", "isCompleted": true}, {"name": "b"}]'),
    ("a.json", '[{"id": 1, "status": "done", "passes": false}]'),
    ("a.json", '[{"id": 1, "status": "done"}, {"id": 2, "status": null}]'),
    ("a.json", '[{"id": 1, "state": "done"}, {"id": 2, "state": "doing-it"}]'),
    ("a.json", '[{"id": 1, "passes": true, "notes": "Skipped: no database"}]'),
    ("a.json", '{"status": "done", "tasks": {"read": {"status": "done"}, "write": {"status": "new"}}}'),
    ("a.json", '{"done": ["Read"], "todo": ["Write"]}'),
    ("a.yaml", "tasks:\n- name: a\n  status: done\n- name: b\n  status: 'in progress'  # soon\n"),
    ("a.yaml", "tasks:\n  - {id: 1, status: done}\n  - {id: 2, status: todo}\n"),
    ("a.yaml", "steps:\n  read: done\n  write: halfway\n"),
    ("a.yaml", "tasks:\n  - '[x] Read'\n  - '[ ] Write'\n"),
    ("a.yaml", "tasks:\n  - [x] Read\n  - [ ] Write\n"),
    ("a.yaml", "id: a\nstatus: todo\n---\nid: b\nstatus: done\n"),
    ("a.yml", "- id: a\n<<<<<<< HEAD\n  status: done\n"),
]

FINISHED = [
    ("plan.json", '{"name": "Export", "status": "active", "tasks": [{"id": 1, "status": "done"}]}'),
    "---\nstatus: Completed\n---\n# Plan\n\n1. Read\n",
    '+++\nstatus = "done"\n+++\n# Plan\n',
    "---\nstatus: draft\n---\n- [x] Read\n",
    "---\n\n- [x] Read\n\n---\n",
    "# Plan\n**Status**: Draft\n\n- [x] Read\n",
    "# Plan\nStatus: done\n\nIt reads rows.\n",
    "# TODO\n- [x] Read\n",
    phases("**Status**: Done.", "Status: completed on 4 March", "Status: cancelled"),
    phases("**状态：** 已完成", "ステータス: 完了", "Estado: concluído", "Статус: готово", "Status: erledigt"),
    "# Plan\n## Overview\nText.\n## Phase 1: Read ✅\n- Rows\n## Phase 2: Write ✅\n- Files\n## Rollout\nText.\n",
    "# Plan\n## Why\nText.\n## Reading (done)\n## Writing (done)\n## Notes\n- a\n- b\n- c\n",
    "# Plan\n## [x] Read\n## [x] Write\n",
    "# Plan\n1. Read — done\n2. Write [DONE]\n3. Zip (cancelled)\n",
    "# Plan\n- :white_check_mark: Read\n- :heavy_check_mark: Write\n",
    "# Plan\n- ✅ Read\n  - In batches\n- ✅ Retry failed jobs\n",
    "# To do\n- ~~Read~~\n- ~~Write~~ (Tuesday)\n",
    "# To do\n- ~~Stub~~\n- ~~Tests failing~~\n",
    "# Plan\n## To do\n\n## Done\n- Read\n- Write\n",
    "# Plan\n" + table("Phase | Plans complete", "Read | 3/3", "Write | 2/2"),
    "# Plan\n" + table("Build | Result", "Linux | ✅", "macOS | passed"),
    "# Plan\n" + table("Task | Status", "**Files** | ", "Read | Done", "Write | N/A"),
    "# 계획\n" + table("작업 | 상태", "읽기 | 완료"),
    "* Plan\n** DONE Read\n** CANCELLED Write\n",
    ("a.json", '[{"id": 1, "status": "cancelled", "subtasks": [{"id": 1, "status": "pending"}]}]'),
    ("a.json", '[{"id": 1, "status": "done", "expect": {"status": 404}, "steps": ["Pending: none"]}]'),
    ("a.json", '{"statuses": ["todo", "done"], "tasks": [{"title": "Pending page", "status": "Completed"}]}'),
    ("a.yaml", "tasks:\n  - name: a\n    notes: |\n      status: pending\n    status: done\n# status: todo\n"),
    ("a.yaml", "stories:\n  epic-1: done\n  1-1-read: done\n  epic-1-retrospective: optional\n"),
    ("a.yaml", "defaults:\n  retry: no\n  cache: yes\ntasks:\n  - name: a\n    done: yes\n"),
]

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte order mark": lambda text: "\ufeff" + text,
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "tabs": lambda text: text.replace("- [", "-\t[").replace(": ", ":\t"),
    "non-breaking spaces": lambda text: text.replace(" ", "\u00a0"),
}


def check(case, is_finished):
    path, text = ("PLAN.md", case) if isinstance(case, str) else case
    doc = Doc(text, path)
    assert doc.is_finished == is_finished, (doc.tasks, doc.problem)
    for name, save in SAVED_AS.items():
        saved = Doc(save(text), path)
        assert (saved.is_finished, saved.counts) == (is_finished, doc.counts), name


@pytest.mark.parametrize("case", [f"{TICKED}{more}\n" for more in MORE_WORK] + UNFINISHED)
def test_unfinished(case):
    check(case, False)


@pytest.mark.parametrize("case", [f"{TICKED}{more}\n" for more in NO_MORE_WORK] + FINISHED)
def test_finished(case):
    check(case, True)
