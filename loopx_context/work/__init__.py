"""The opt-in work ledger: requests with partial results, Todos with claims, and the agenda made of both."""
