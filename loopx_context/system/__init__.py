"""What touches the operating system: files, locks, git, the clock, and the text of shell commands.

Agents and `git pull` write a project's files, so reading one must never hang us or lead elsewhere. `reader` reads them
and notes what it saw, so that the gate can tell when they have changed. `files` replaces a file in one step and takes
locks, and a `Deadline` is the one kind of time limit. Nothing here knows about plans or Codex.
"""
