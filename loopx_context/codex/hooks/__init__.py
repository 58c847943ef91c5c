"""Codex's hooks: what one call reads and answers, and installing ours.

`protocol` and `shell` serve a running hook. The rest is for commands. `definitions` makes our hooks from hooks.json,
and `install` writes them into the user's `hooks_file` or `config_file`, while `trust` keeps the user's other hooks
trusted. `thread_hooks` gives them to one thread with no installation, and `barriers` names the settings that stop them.
"""
