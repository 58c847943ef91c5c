"""Every test that uses these fixtures runs on both stores, which makes this folder their conformance suite."""

import pytest

from loopx_context.work import store, todos


@pytest.fixture(params=store.KINDS)
def kind(request):
    return request.param


@pytest.fixture
def desk(desk, kind):
    desk.register()
    desk.ok("work", "init", "--store", kind)
    return desk


@pytest.fixture
def ledger(tmp_path, kind):
    store.create(str(tmp_path), kind)
    with store.writing(str(tmp_path)) as opened:
        yield opened


@pytest.fixture
def folder(tmp_path, kind):
    """The folder of a closed ledger with one Todo, "Ship"."""
    (project := tmp_path / "bare").mkdir()
    store.create(str(project), kind)
    with store.writing(str(project)) as opened:
        todos.add(opened, "Ship")
    return project / ".loopx-context"
