"""LoopX's Goals, read from LoopX's own files. LoopX is never run, and nothing of its is written.

`discovery` reads its registries, and `listings` tells which Goals a project's threads work on. A Goal's file is shown
through `views`, which puts a short list in place of the generated Todo regions. What only LoopX's stores have comes
from `authority` (whose record `head` parses) and `manager_inbox`, and becomes the document that `assignments` writes.
`entries` joins all of these.
"""
