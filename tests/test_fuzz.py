"""Our parsers on damaged input: a clear error or a safe text, never a crash or a false reuse."""

import json

import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopx_samples import HEAD, TAIL, envelope, goal_file, registry, row

from loopx_context import ContextError, capture, fastjson
from loopx_context.codec import frame
from loopx_context.codec.replay import Holdings
from loopx_context.codex.server import recorded
from loopx_context.codex.transcript import evidence
from loopx_context.sources import loopx_regions, loopx_registry
from loopx_context.state import State
from loopx_context.store import registry as our_registry
from loopx_context.work import records

TEXTS = ["one\ntwo\n" * 9, "one\ntwo\n" * 9 + "three\n"]
FULL = capture(TEXTS[0])
DELTA = capture(TEXTS[1], FULL)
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


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@given(values.map(json.dumps).map(str.encode) | spliced(b'{"a": [1, 2.5, "\\u00e9", null], "b": {"c": true}}'))
def test_fast_json_agrees_with_the_standard_library(data):
    try:
        expected = json.loads(data)
    except ValueError:
        with pytest.raises(ValueError, match=r"."):
            fastjson.loads(data)
    else:
        assert fastjson.loads(data) == expected


@given(spliced(f"{FULL}\n{DELTA}".encode()))
def test_damaged_captures(data):
    holdings, message = Holdings(), data.decode(errors="replace")
    holdings.observe(message)
    assert {name: held.text.decode() for name, held in holdings.documents.items()} == oracle.held([message])


@given(spliced(frame.parse(DELTA)[0].body))
def test_a_sealed_but_wrong_delta(body):
    holdings = Holdings()
    holdings.observe(FULL)
    holdings.observe(
        frame.write(
            "delta", "GOAL.md", frame.parse(DELTA)[0].subject, body.decode(errors="ignore").encode()
        ).wire.decode()
    )
    assert [held.text.decode() for held in holdings.documents.values()] in ([], TEXTS[1:])


def developer(text):
    return {"type": "response_item", "payload": {"type": "message", "role": "developer", "content": [{"text": text}]}}


RECORDS = [
    {"type": "session_meta", "payload": {"id": "t", "history_base": {"thread_id": "fuzzed", "end_byte_offset": 0}}},
    {"type": "event_msg", "payload": {"type": "task_started", "turn_id": "1", "model_context_window": 9}},
    {
        "type": "turn_context",
        "payload": {"cwd": "/", "model": "m", "approval_policy": "never", "permission_profile": {"type": "disabled"}},
    },
    developer(FULL),
    {"type": "compacted", "payload": {"replacement_history": [developer(FULL)["payload"]]}},
    {"type": "event_msg", "payload": {"type": "token_count", "info": {"last_token_usage": {"input_tokens": 5}}}},
    developer(DELTA),
]


def as_lines(content):
    return b"".join(
        json.dumps(record).encode() + b"\n" for record in (content if isinstance(content, list) else [content])
    )


@given(spliced(as_lines(RECORDS)) | reshaped(RECORDS).map(as_lines), st.integers(0, 3000))
def test_damaged_transcripts_read_the_same_in_one_go_and_in_steps(folder, data, cut):
    path, state = folder / "rollout-fuzzed.jsonl", State(str(folder / "state"))
    path.write_bytes(data)
    recorded.settings(str(path))
    whole = evidence.Evidence()
    whole.scan(str(path))
    texts = [held.text.decode() for held in whole.holdings.documents.values()]
    assert texts in ([], TEXTS[:1], TEXTS[1:])
    assert texts != TEXTS[1:] or json.dumps(DELTA).encode() in data
    state.remember(f"scan-{evidence.key(str(path))}", None)
    for part in (data[:cut], data):
        path.write_bytes(part)
        stepwise = evidence.read(state, str(path))
    assert [held.text.decode() for held in stepwise.holdings.documents.values()] in (texts, [])


@given(spliced(goal_file().encode()))
def test_damaged_regions_never_lose_prose(data):
    text = data.decode(errors="replace")
    try:
        view, regions = loopx_regions.view(text)
    except loopx_regions.Damaged:
        return
    inside = {number for region in regions for number in range(region.start, region.end + 1)}
    for number, line in enumerate(text.splitlines(keepends=True), 1):
        is_generated = number in inside and line.lstrip().startswith(("<!-- loopx:", "- ", "* "))
        assert is_generated or line.strip() in view
    assert all(prose in view for prose in (HEAD, TAIL) if prose in text)


ROW = row(
    "/project",
    authority_sources=[{"kind": "goal_doc", "path": "PLAN.md"}],
    activation={"state": "stopped", "reason": "why"},
    coordination={"thread_agent_bindings": [{"thread_id": "t"}]},
    source_registry="/project/none.json",
)


@given(damaged(registry(ROW)) | damaged(envelope(ROW)))
def test_damaged_loopx_registries(folder, data):
    (folder / "loopx.json").write_bytes(data)
    try:
        goals = loopx_registry.discover("/project", str(folder / "loopx.json"))
    except ContextError as error:
        assert "loopx.json" in str(error)
    else:
        assert all(f"{goal.repo}/".startswith("/project/") for goal in goals)


GOAL = {"path": "PLAN.md", "encoding": None, "max_bytes": 9, "loopx": {"root": "/project", "goal": "g"}}


@given(damaged(json.dumps({"format": 1, "projects": {"/project": {"goals": [GOAL], "paused_threads": ["t"]}}})))
def test_damaged_registries_of_ours(folder, data):
    state = State(str(folder / "state"))
    state.write("registry.json", data, durable=False)
    try:
        project = our_registry.find(state, "/project")
    except ContextError as error:
        assert "registry.json" in str(error)
    else:
        assert all(isinstance(goal.id, str) for goal in project.goals)


@given(damaged(json.dumps({"id": "r-1", "created": 1, "revision": 1, "text": "Ask", "head": "r-1", "results": []})))
def test_a_damaged_request_never_reads_as_done(data):
    class OneRecord:
        def scan(self, _):
            return [("r-1", data)]

    intact, unavailable = records.load_all(OneRecord(), records.Request)
    assert [request.status for request in intact] + ["unavailable"] * len(unavailable) in (["open"], ["unavailable"])
