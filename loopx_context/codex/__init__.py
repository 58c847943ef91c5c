"""All that we know about Codex: where it keeps its files, and the three ways in which we meet it.

`transcript` reads what a thread has recorded, which is our evidence of what its model holds. `hooks` is how Codex calls
us, and `server` is how our commands call Codex. Nothing here decides what to send. Codex documents little of this, so
docs/codex.md lists the behaviour that the code relies on.
"""
