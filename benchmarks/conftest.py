"""Benchmarks report figures and never fail on a time. Run: ./run bench"""

import statistics
import subprocess
import sys
import time

import pytest
from support import Desk, World

FIGURES = []


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for line in FIGURES:
        terminalreporter.line(line)


@pytest.fixture
def figure(request):
    return lambda text: FIGURES.append(f"{request.node.name.removeprefix('test_'):58} {text}")


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def lab():
    with World() as world:
        yield world


def bare_start():
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], input=b"", capture_output=True, check=True)
    return time.perf_counter() - started


@pytest.fixture
def in_bare_starts(benchmark, figure):
    """Times `action` in turns with `python -c pass`, and reports the ratio of their medians.

    An action that does the same thing several `times` is reported for one of them.
    """

    def measure(action, before=lambda: None, rounds=60, times=1):
        bare = []

        def setup():
            before()
            bare_start()  # Not counted, so that neither side is timed straight after other work.
            bare.append(bare_start())

        result = benchmark.pedantic(action, setup=setup, rounds=rounds, warmup_rounds=1)
        if benchmark.stats:
            ratio = benchmark.extra_info["bare_starts"] = benchmark.stats["median"] / times / statistics.median(bare)
            figure(f"{ratio:.2f} bare starts (one is {statistics.median(bare) * 1000:.1f} ms)")
        return result

    return measure
