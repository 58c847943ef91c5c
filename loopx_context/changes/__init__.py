"""Who changed a plan, and which changes await the owner's approval.

Each file has a `Chronicle` of its revisions. When its text is new, `tracking` has `revisions` add it: `tool_calls`
reads what the project's agents were doing, `authorship` judges who made the edit, `losses` finds what the owner's
text has lost, and `approval` says which changes now await the owner. `change_wording` has the warnings, and `diffs`
the report of `diff`. The three rules are pure, and nothing here stores a chronicle: that is a decision's write.
"""
