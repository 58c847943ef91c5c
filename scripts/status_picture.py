"""Draws the README's picture of `status`. Usage: python scripts/status_picture.py > docs/status.svg

It runs the real Codex against a scripted model in a throwaway home, and records what `status` prints on a terminal.
"""

import io
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

from loopx_context.demo.lab import Lab
from loopx_context.demo.loopback import Reply, say, shell

COLUMNS = 80
EXAMPLE = Path(__file__).parent.parent / "examples/PLAN.md"


def work(lab: Lab) -> None:
    """One thread does two tasks and is compacted. Another weakens a criterion."""
    (lab.project / "PLAN.md").write_bytes(EXAMPLE.read_bytes())
    lab.command("init", "PLAN.md", "--yes")
    reply_to = lab.model.reply_to
    lab.model.reply_to = lambda request: Reply(reply_to(request).items, tokens=request.size // 4)
    with lab.driver() as codex:
        thread = codex.new_thread()
        for prompt, word in (("Start on the export.", "Read"), ("Go on.", "Write")):
            lab.model.script.extend([shell(f"sed -i.old 's/ ] {word}/x] {word}/' PLAN.md"), say()])
            codex.turn(thread, prompt)
            codex.turn(thread)
        codex.compact(thread)
        codex.turn(thread)
        lab.model.script.append(shell("sed -i.old 's/256 MiB/2 GiB/' PLAN.md"))
        other = codex.new_thread()
        for prompt in ("Make the memory test pass.", "Go on.", "Go on."):
            codex.turn(other, prompt)
        codex.turn(thread)


def status_on_a_terminal(lab: Lab) -> str:
    screen, terminal = pty.openpty()
    env = {**lab.env, "TERM": "xterm-256color", "COLUMNS": str(COLUMNS)}
    argv = [sys.executable, "-m", "loopx_context", "status"]
    subprocess.run(argv, cwd=lab.project, env=env, stdout=terminal, check=True)
    os.close(terminal)
    printed = b""
    with suppress(OSError):  # How Linux reports the end of a closed terminal.
        while piece := os.read(screen, 10_000):
            printed += piece
    return printed.decode().replace("\r\n", "\n").replace(str(lab.project), "~/shop")


if __name__ == "__main__":
    with Lab() as lab:
        work(lab)
        shown = status_on_a_terminal(lab)
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(shown.rstrip()))
    picture = console.export_svg(title="loopx-context status", unique_id="status")
    # Rich would load its font from the network.
    start, end = picture.index("@font-face"), picture.index(".status-matrix")
    print(picture[:start] + picture[end:], end="")
