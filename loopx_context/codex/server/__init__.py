"""The client for Codex's app-server, through which our commands open threads, add text to them and run turns.

`transport` carries bytes to a server of our own or to the user's `daemon`, and `rpc` makes typed calls over it.
`thread_api`, `turns` and `config` are those calls. Codex may change a thread's `settings` when it reopens it, so we
pass them again, and take them from its transcript (`recorded`) where the server does not tell.
"""
