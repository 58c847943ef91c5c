"""What a hook with nothing to send costs on Windows, in bare starts of Python. Run it in the venv that `run` makes."""

import json
import statistics
import subprocess
import sys
import time

from loopx_context.codex.hooks import definitions
from loopx_context.demo.lab import Lab
from loopx_context.system import quoting

with Lab() as lab:
    (lab.project / "PLAN.md").write_bytes(b"- [ ] A task.\n")
    lab.command("init", "--yes")
    with lab.driver() as codex:
        thread = codex.new_thread()
        for _ in range(3):
            codex.turn(thread)
    [transcript] = lab.codex_home.glob("sessions/**/*.jsonl")
    event = {
        "hook_event_name": "Stop",
        "session_id": thread,
        "transcript_path": str(transcript),
        "cwd": str(lab.project),
    }
    hook = definitions.hook_argv(lab.state)
    ways = {
        "bare Python": [sys.executable, "-c", "pass"],
        "the hook alone": hook,
        "through cmd": f'{quoting.command_prompt()} /c "{quoting.for_any_shell(hook)}"',
        "through PowerShell": [quoting.powershell(), "-NoProfile", "-Command", quoting.for_any_shell(hook)],
    }
    seconds = {name: [] for name in ways}
    for _ in range(11):
        for name, command in ways.items():
            start = time.perf_counter()
            options = {"capture_output": True, "check": True, "creationflags": subprocess.CREATE_NO_WINDOW}
            subprocess.run(command, input=json.dumps(event).encode(), env=lab.env, **options)
            seconds[name].append(time.perf_counter() - start)
for name, each in seconds.items():
    median = statistics.median(each)
    print(f"{name}: {median / statistics.median(seconds['bare Python']):.1f} bare starts ({median * 1000:.0f} ms)")
