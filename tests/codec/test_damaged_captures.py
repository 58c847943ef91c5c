"""Damaged captures give the right text or none."""

import oracle
from damage import spliced
from hypothesis import example, given

from loopx_context import capture
from loopx_context.codec import frame
from loopx_context.codec.replay import Holdings, observe

OLD = "one\ntwo\n" * 90
NEW = OLD + "three\n"
FULL = capture(OLD)
[DELTA] = frame.parse(capture(NEW, FULL))
BOTH = FULL.encode() + b"\n" + DELTA.wire


def texts(holdings):
    return {name: held.text.decode() for name, held in holdings.documents.items()}


@given(spliced(BOTH))
@example(BOTH)
def test_a_damaged_message_reads_as_the_independent_decoder_reads_it(data):
    message = data.decode(errors="replace")
    assert texts(observe(Holdings(), message).holdings) == oracle.held([message])


@given(spliced(DELTA.body))
@example(DELTA.body)
def test_a_sealed_but_wrong_delta_gives_no_text(body):
    delta = frame.write("delta", "GOAL.md", DELTA.subject, body.decode(errors="ignore").encode())
    held = texts(observe(observe(Holdings(), FULL).holdings, delta.wire.decode()).holdings)
    assert held == {"GOAL.md": NEW} or (held == {} and body != DELTA.body)
