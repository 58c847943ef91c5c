"""The capture format of codecs/README.md: how a text, or a change to it, is written for a model. Pure: no I/O.

frame.py wraps a body in its header and seal. replay.py reads captures back into what a thread holds, and patch.py
applies a delta. encode.py chooses between a full text and a delta, and only then imports what writes one (delta.py):

    text.py         a revision's lines, with the task that each is a part of
    align.py        which lines changed, from those that stay (anchors.py) and a diff within a budget (diff.py)
    moves.py        which removed lines have only moved
    removals.py     the old lines that a hunk shows, shortened by abridge.py
    place.py        the label and `after:` lines that say where a hunk lies

All of these only choose a delta's wording. It is applied and checked before it is used.
"""
