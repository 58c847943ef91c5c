import pytest


@pytest.fixture
def codex(lab):
    """An app-server with installed hooks, in a project that has nothing registered yet."""
    lab.install()
    with lab.driver() as driver:
        yield driver
