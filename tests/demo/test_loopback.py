import socket

import pytest

from loopx_context.demo.loopback import Model


def test_the_model_starts_without_a_name_lookup(monkeypatch):
    for lookup in ("getfqdn", "gethostbyaddr", "gethostbyname", "getaddrinfo"):
        monkeypatch.setattr(socket, lookup, lambda *_: pytest.fail("a name lookup can stall for 35 s on macOS"))
    Model().close()
