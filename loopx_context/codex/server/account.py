"""Whose account Codex uses, as a value to compare."""

from __future__ import annotations

import json

import msgspec

from loopx_context.codec.frame import digest
from loopx_context.codex.home import codex_home
from loopx_context.codex.server.rpc import Client
from loopx_context.system.files import read_file


class _Account(msgspec.Struct):
    type: str
    email: str | None = None


class _Reply(msgspec.Struct):
    account: _Account | None = None


class _Tokens(msgspec.Struct):
    account_id: str | None = None


class _Login(msgspec.Struct):
    key: str | None = msgspec.field(default=None, name="OPENAI_API_KEY")
    tokens: _Tokens | None = None


def fingerprint(client: Client) -> str:
    """Only Codex's own file tells one API key or workspace from another. We keep nothing but a digest."""
    account = client.call("account/read", _Reply).account
    try:
        login = msgspec.json.decode(read_file(f"{codex_home()}/auth.json"), type=_Login)
    except (OSError, msgspec.DecodeError):
        login = _Login()
    identity = [account and account.email, login.tokens.account_id if login.tokens else login.key]
    if account is None and not any(identity):
        return "none"
    return f"{account.type if account else 'login'} {digest(json.dumps(identity).encode())[:8]}"
