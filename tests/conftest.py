import gc
import signal
import sys

import pytest
import warm
from hypothesis import settings
from support import Desk, Shell, World

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and the commands that we start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--one-case", action="store_true", help="One case of each test that starts programs.")
    parser.addoption("--quick", action="store_true", help="As --one-case, with no slow tests and fewer examples.")
    parser.addoption("--cold", action="store_true", help="Start every program afresh, and install the real hooks.")


def pytest_configure(config):
    config.addinivalue_line("markers", "cold: is about how our programs start or are installed, so has no warm starts")
    if config.option.quick:
        settings.register_profile("quick", settings.get_profile("seeded"), max_examples=50)
        settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # Or each collection of garbage would look through all that has been imported.


def starts_programs(item):
    return "lab" in item.fixturenames or "desk" in item.fixturenames


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "lab" in item.fixturenames:
            item.add_marker(pytest.mark.codex)
    yield  # Here pytest applies -m and -k.
    if config.option.quick or config.option.one_case:
        first = {}
        for item in items:
            if not (config.option.quick and item.get_closest_marker("slow")):
                first.setdefault(item.function if starts_programs(item) else item, item)
        kept = set(first.values())
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = first.values()


@pytest.fixture(autouse=True)
def throwaway_home(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    for name in (
        "CODEX_HOME",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
        "LOOPX_CONTEXT_HOME",
        "LOOPX_REGISTRY",
        "XDG_STATE_HOME",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def warm_server():
    server = warm.Server()
    yield server
    server.close()


@pytest.fixture(autouse=True)
def warm_starts(request, monkeypatch):
    is_cold = any(request.node.get_closest_marker(name) for name in ("cold", "shipping", "zsh", "terminal"))
    if starts_programs(request.node) and not is_cold and not request.config.option.cold and sys.platform == "linux":
        monkeypatch.setattr(Shell, "warm", request.getfixturevalue("warm_server"))


@pytest.fixture
def lab():
    """The real Codex, in a home whose path needs quoting. A missing Codex is an error."""
    with World(prefix="lc tést-") as world:
        if world.warm:
            world.add_databases()
        yield world


@pytest.fixture
def codex(lab):
    """An app-server in a project with a Goal and installed hooks."""
    lab.init()
    with lab.driver() as driver:
        yield driver


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def thread(desk):
    """A new thread with a made-up transcript, in a project with a Goal."""
    desk.register()
    return desk.thread()
