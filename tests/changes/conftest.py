import pytest
from owning import OWNED


@pytest.fixture
def thread(desk):
    desk.register(OWNED)
    return desk.thread()


@pytest.fixture
def codex(lab):
    lab.init(OWNED)
    with lab.driver() as driver:
        yield driver
