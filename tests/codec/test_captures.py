"""The capture format: golden vectors, properties, and when a full text replaces a delta."""

import json
import random

import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PLAN, ROOT

from loopx_context import CaptureError, ContextError, capture, decode
from loopx_context.codec import delta, encode, frame, patch
from loopx_context.codec.replay import Held, Holdings, observe

VECTORS = json.loads((ROOT / "codecs/vectors.json").read_text(encoding="utf-8"))
AWKWARD = [
    "\n",
    "\r\n",
    "\r",
    "\0",
    "\u2028",
    "\x0c",
    "目標",
    "🎯",
    "\ufeff",
    "+ ",
    "- ",
    "= ",
    "@@ 1,1",
    "## ",
    "```",
    " ",
]
MARKERS = [
    "[end 0123456789abcdef]",
    "\\ no newline at the end\n",
    capture("quoted"),
    "after: ",
    "moved: ",
    "word " * 20,
]
texts = st.lists(st.sampled_from(AWKWARD + MARKERS) | st.text(max_size=8), max_size=25).map("".join)
names = st.text(max_size=12)


def body(old, new):
    return b"".join(delta.render(old.encode(), new.encode())).decode()


@pytest.mark.parametrize("vector", VECTORS["valid"], ids=lambda vector: vector["about"])
def test_golden_vectors_decode(vector):
    assert decode(vector["messages"]) == oracle.held(vector["messages"])[vector["name"]] == vector["text"]


@pytest.mark.parametrize("vector", VECTORS["invalid"], ids=lambda vector: vector["about"])
def test_invalid_vectors_are_rejected(vector):
    with pytest.raises(CaptureError):
        decode(vector["messages"])
    holdings = Holdings()
    for message in vector["messages"]:
        holdings = observe(holdings, message).holdings
    assert holdings.documents == oracle.held(vector["messages"]) == {}


def test_a_digest_is_blake3():
    assert frame.digest(b"") == "af1349b9f5f9a1a6"


@given(texts, texts)
def test_a_delta_turns_any_text_into_any_other(old, new):
    hunks = body(old, new).encode()
    assert patch.apply(old.encode(), hunks) == oracle.patched(old.encode(), hunks) == new.encode()


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=4), names)
def test_any_history_round_trips(versions, name):
    messages = []
    for head, tail in versions:
        text = head + PLAN[:3000] + tail
        messages += filter(None, [capture(text, messages, name=name)])
        assert decode(messages) == decode("\n".join(messages)) == oracle.held(messages)[name] == text
        assert capture(text, messages, name=name) == ""


@given(texts, texts, st.data())
def test_any_cut_or_altered_capture_is_rejected(old, new, data):
    messages = [capture(PLAN[:2000] + old)]
    messages += filter(None, [capture(PLAN[:2000] + new, messages)])
    last = messages.pop()
    start = data.draw(st.integers(0, len(last) - 1))
    end = data.draw(st.integers(start, len(last)))
    damaged = last[:start] + data.draw(st.text(max_size=2)) + last[end:]
    if damaged and damaged.rstrip("\n") != last:
        with pytest.raises(CaptureError):
            decode([*messages, damaged])


def test_every_single_character_of_a_delta_is_protected():
    first = capture(PLAN)
    second = capture(PLAN.replace("[ ]", "[x]", 1), first)
    for index in range(1, len(second)):
        for damaged in (second[:index], second[:index] + chr(ord(second[index]) ^ 1) + second[index + 1 :]):
            with pytest.raises(CaptureError):
                decode([first, damaged])


def test_text_that_is_not_unicode_is_refused():
    with pytest.raises(ContextError, match="UTF-8"):
        capture("\ud800")


def reason(old, new, **chain):
    held = Held(old.encode(), frame.digest(old.encode()), **chain)
    return encode.change(held, encode.Document("PLAN.md", new.encode(), "An introduction."))[1]


def test_when_a_full_text_replaces_a_delta():
    edited = PLAN + "one more\n"
    assert reason(PLAN, edited, deltas=95) == "changed"
    assert reason(PLAN, edited, deltas=96) == "long-chain"
    assert reason(PLAN, edited, delta_bytes=3 * len(edited)) == "changed"
    assert reason(PLAN, edited, delta_bytes=3 * len(capture(edited))) == "long-chain"
    assert reason(PLAN, PLAN.upper()) == "rewritten"
    lines = PLAN.splitlines(keepends=True)
    assert reason(PLAN, "".join(random.Random(1).sample(lines, len(lines)))) == "rewritten"


def test_a_diff_gives_up_when_its_budget_is_spent():
    lines = [f"- [ ] item {number}\n".encode() for number in range(20_000)]
    assert delta.render(b"".join(lines), b"other\n".join(lines)) is None


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_one_line_edit_is_small_with_any_line_ending(ending):
    text = PLAN.replace("\n", ending)
    assert len(capture(text.replace("[ ]", "[x]", 1), capture(text)).encode()) < 500


def test_the_search_for_moves_within_one_huge_task_spends_the_budget_too():
    steps = [f"  - step {number}\n" for number in range(8000)]
    texts = ["- id: 1\n  steps:\n" + "".join(lines) for lines in (steps, steps[3000:] + steps[:3000])]
    assert delta.render(*(text.encode() for text in texts)) is None
