"""Which state belongs to which hook after an interrupted move, with plain values.

A letter stands for a hook, and its position in a string is its key. Ours stood at 0, and has gone.
"""

import pytest

from loopx_context.codex.hooks.hooks_file import PlacedHook
from loopx_context.codex.hooks.trust import Handover

OURS = PlacedHook("0", "Stop", None, {"command": "loopx-context-hook || true"})
A, B, N, US = ({"trusted_hash": name} for name in ("a", "b", "n", "ours"))
OFF = {"enabled": False}


def hooks(letters, first=0):
    return [PlacedHook(str(key), "Stop", None, {"command": letter}) for key, letter in enumerate(letters, first)]


def by_key(states):
    return {str(key): state for key, state in enumerate(states)}


@pytest.mark.parametrize(
    ("before", "found", "after", "now", "expected"),
    [
        pytest.param("ab", [US, A, B | OFF], "ab", None, [A, B | OFF, {}], id="moved up"),
        pytest.param("ab", [US, A, B], "nba", None, [{}, B, A], id="reordered, with a new one"),
        pytest.param("ab", [US, A, B], "b", None, [B, {}, {}], id="one deleted"),
        pytest.param("aa", [US, A, {}], "aa", None, [A, {}, {}], id="an untrusted twin"),
        pytest.param("aa", [US, A, {}], "a", None, [{}, {}, {}], id="unknown which twin is left"),
        pytest.param("aa", [US, A, A], "a", None, [A, {}, {}], id="either twin was trusted"),
        pytest.param("a", [US, A], "aa", None, [A, {}], id="a new twin at the old place"),
        pytest.param("a", [US, A], "an", [US, N], [A, N], id="a new one trusted since"),
        pytest.param("a", [US, A], "a", [US | OFF, A], [A | OFF, {}], id="switched off since"),
        pytest.param("a", [US, A], "a", [{}, A], [{}, {}], id="entry deleted since"),
    ],
)
def test_rightful_states(before, found, after, now, expected):
    handover = Handover.begin([OURS, *hooks(before, first=1)], by_key(found), None)
    assert handover.rightful_states(hooks(after), by_key(now or found)) == by_key(expected)
