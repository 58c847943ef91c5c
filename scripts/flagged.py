"""Compare each revision of a plan with the one before it, and print the steps at which the text loses something.

Usage: python scripts/flagged.py FOLDER...    Each folder has a file for each revision, named by its number.

Every line counts as the owner's here. A hook warns less often, since agents may change the lines that they added.
"""

import sys
from itertools import pairwise
from pathlib import Path

from loopx_context.changes.losses import losses
from loopx_context.document.doc import Doc

for folder in map(Path, sys.argv[1:]):
    docs = [Doc(file.read_text(encoding="utf-8"), file.name) for file in sorted(folder.glob("[0-9]*"))]
    steps = [(new.path, lost) for old, new in pairwise(docs) if (lost := losses(old, new))]
    print(f"{folder.name}: {len(steps)} of {len(docs) - 1} steps")
    for name, lost in steps:
        clause, now = lost[0].clause, lost[0].now
        print(f"  {name}: {len(lost)} lost, such as, in {clause.section}: {clause.text[:100]}")
        print(f"    now: {now.text[:100] if now else 'nothing'}")
