import pytest
from owning import OWNED


@pytest.fixture
def codex(lab):
    lab.init(OWNED)
    with lab.driver() as driver:
        yield driver
