"""What touches the operating system: files, locks, git, the clock, and the text of shell commands.

Agents and `git pull` write a project's files, so reading one must never hang us or lead elsewhere. `reader` reads them
and notes what it saw, so that the gate can tell when they have changed. `files` replaces a file in one step, and a
`Deadline` is the one kind of time limit.

All that differs between Linux, macOS and Windows is here too. `ospath` gives a path one spelling, `quoting` writes for
the user's shell, and `folders`, `locks`, `processes` and `account` hide the rest, with the help of `windows`.
"""
