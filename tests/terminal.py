"""Codex's real terminal interface, in a tmux server of its own."""

import shlex
import shutil
import subprocess
import time

from support import eventually


class Terminal:
    def __init__(self, lab):
        assert shutil.which("tmux"), "this test needs tmux"
        self.lab = lab
        command = shlex.join([lab.codex, "--no-alt-screen"])
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", "160", "-y", "60", "-c", str(lab.project), command)

    def tmux(self, *arguments):
        argv = ["tmux", "-u", "-S", str(self.lab.root / "tmux"), *arguments]
        return subprocess.run(argv, env=self.lab.env, capture_output=True, check=True, text=True, timeout=30).stdout

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def wait_for(self, text):
        try:
            eventually(lambda: text in self.screen, seconds=60)
        except AssertionError:
            raise AssertionError(f"no {text!r} on this screen:\n{self.screen}") from None

    def press(self, *keys):
        for key in keys:
            time.sleep(0.4)  # Codex takes keys that come in a burst for pasted text.
            self.tmux("send-keys", key)

    def enter(self, text):
        self.tmux("send-keys", "-l", text)
        self.wait_for(text)
        self.press("Enter")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        eventually(lambda: not self.lab.servers())
