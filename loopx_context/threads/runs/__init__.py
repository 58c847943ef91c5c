"""Working through a plan unattended: `run`, and `deliver --until-done`.

    next task -> turn -> ... no task open -> check -> review -> done
        ^                                      | fails  | fails
        +-------------- findings <-------------+--------+

`engine` is that loop. `plan_watch` and `working_tree` tell it what a turn has changed, `tasks` which task is next, and
`prompts` what to say. A tick is only a claim, so `judge` has the owner's check run in the thread's `sandbox`, and gets
a reviewer's `verdict`. `retries` waits out passing errors. Each step is saved in `records`, from which
`markdown` makes the report.
"""
