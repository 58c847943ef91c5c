"""Rendering a delta, and checking it with both oracles."""

import re

import oracle
import plan_kinds
import pytest
import reader

from loopx_context.codec import delta

every_shape = pytest.mark.parametrize("shape", plan_kinds.SHAPES, ids=lambda shape: shape.__name__)
every_data_shape = pytest.mark.parametrize("shape", plan_kinds.SHAPES[:5], ids=lambda shape: shape.__name__)


def body(old, new):
    rendered = b"".join(delta.render(old.encode(), new.encode()))
    assert oracle.patched(old.encode(), rendered) == new.encode()
    return rendered.decode()


def check(old, new, counts=False):
    """The reader finds each hunk, each removal and each moved line's new place, and no word is cut."""
    rendered = body(old.decode(), new.decode()).encode()
    assert reader.unplaced(old, rendered, counts) == [], rendered.decode()
    old_lines, new_lines = reader.lines_of(old), reader.lines_of(new)
    for hunk in reader.hunks(rendered):
        for shown, destination in hunk.moved:
            is_only_a_bracket = shown.strip() in ("}", "},")  # Its comma may come or go.
            assert is_only_a_bracket or reader.Document(new_lines).is_at(shown, destination), rendered.decode()
        for shown in hunk.old + hunk.above:
            is_a_quotation = not reader.GAP.fullmatch(shown) and not shown.startswith("(the ")
            if is_a_quotation and shown not in old_lines + new_lines:
                assert shown.count("…") <= 2
                whole_words = ".*(?<=[\\s。])".join(map(re.escape, re.split("… ?", shown)))
                assert re.search("(?<=[\\s。])…", shown)
                assert any(
                    re.fullmatch(whole_words.removesuffix("(?<=[\\s。])"), line) for line in old_lines + new_lines
                )
