"""The opt-in work ledger: requests with partial results, Todos with claims, and the agenda made of both.

`inbox`, `returns` and `todos` hold the rules, over the types in `records`. `store` opens the ledger in the project's
.loopx-context folder, as JSON files or as one SQLite file. Agents write there, so `folder` and `limits` take nothing in
it on trust, and `copies` keeps a copy outside the project. `agenda` renders the open work for a thread.
"""
