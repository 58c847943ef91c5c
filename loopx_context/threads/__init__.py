"""Running Codex from a script: the working thread of a project, its reviews, and unattended runs.

A `session` holds the project's binding and the app-servers. `deliver` resumes or starts the working thread, and
`update` injects what it lacks. For a `review`, `parking` notes the thread's state, so that the return can fork it
unchanged and bring the `answers`. `runs` works through a whole plan with these.
"""
