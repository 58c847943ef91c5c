"""What the user has registered, the files that this comes to, and which plan a thread has.

The `registry` holds each project's Goals and rules; `register`, `follow` and `sharing` change it, and `projects` finds
a folder's project. A rule is a pattern or one of the `layouts`, and `finding` lists the plans that it offers. Among
those, `own_plans` finds a thread's own: `plan_events` reads what its prompts and tool calls did, and `choice` has the
rules; `last_work` tells which plans are recent and which are dormant. Each file to deliver is a `File`, which `reading`
turns into an `Entry`. Only paths that the user has registered are ever opened, whatever a link or a pointer says.
"""
