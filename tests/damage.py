"""Hypothesis strategies that damage a file's bytes, or the shape of its JSON."""

import json

from hypothesis import strategies as st

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


@st.composite
def spliced(draw, original):
    """Bytes with a few runs removed, repeated or replaced."""
    data = original
    for _ in range(draw(st.integers(1, 3))):
        start, other = (draw(st.integers(0, len(data))) for _ in range(2))
        filling = draw(st.binary(max_size=4) | st.just(data[other : other + 60]))
        data = data[:start] + filling + data[start + draw(st.integers(0, 60)) :]
    return data


@st.composite
def reshaped(draw, value):
    """JSON with one value, at any depth, replaced."""
    if isinstance(value, dict | list) and value and draw(st.integers(0, 6)):
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        changed = value.copy()
        changed[key] = draw(reshaped(value[key]))
        return changed
    return draw(values)


def damaged(text):
    return spliced(text.encode()) | reshaped(json.loads(text)).map(lambda value: json.dumps(value).encode())
