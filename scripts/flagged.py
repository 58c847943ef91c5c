"""Replay plans' histories as if an agent had written each revision, and print the steps that would warn the user.

Usage: python scripts/flagged.py FOLDER...    Each folder has a file for each revision, named by its number.
"""

import sys
from itertools import pairwise
from pathlib import Path

from loopx_context.changes import approval, change_wording
from loopx_context.changes.chronicle import Revision
from loopx_context.plans.entry import Protection


def flagged_steps(files):
    chronicle = approval.begun(files[0].name, Revision(files[0].name, 0, "owner"), is_draft=False)
    for number, (earlier, file) in enumerate(pairwise(files), 1):
        texts = earlier.read_text(), file.read_text()
        revision = Revision(file.name, number, "agent")
        chronicle = approval.after_revision(chronicle, revision, *texts, Protection(), was_asked=lambda _: False)
        if changes := [change for change in chronicle.unapproved if not change.is_told]:
            yield file, changes
        chronicle = approval.told(chronicle)


for folder in map(Path, sys.argv[1:]):
    files = sorted(folder.glob("[0-9]*"))
    steps = list(flagged_steps(files))
    print(f"{folder.name}: {len(steps)} of {len(files) - 1} steps")
    for file, changes in steps:
        print(f"  {file.name}: {len(changes)} lines, such as: {change_wording.describe(changes[0])[:170]}")
