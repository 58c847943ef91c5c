"""Reading transcripts that are damaged, huge, or too long for one call."""

import json
import tracemalloc

import pytest
from damage import reshaped, spliced
from hypothesis import example, given
from hypothesis import strategies as st

from loopx_context import capture
from loopx_context.codex.server import recorded
from loopx_context.codex.transcript import activity, lines, parse, records, replay, summary
from loopx_context.codex.transcript.replay import OutOfTime, Transcripts
from loopx_context.system.deadline import Deadline

OLD = "one\ntwo\n" * 90
NEW = OLD + "three\n"
FULL = capture(OLD)
DELTA = capture(NEW, FULL)


def message(text):
    return {"type": "message", "role": "developer", "content": [{"text": text}]}


def developer(text):
    return {"type": "response_item", "payload": message(text)}


def compacted(*kept):
    return {"type": "compacted", "payload": {"replacement_history": list(kept)}}


def as_lines(content):
    each_line = content if isinstance(content, list) else [content]
    return b"".join(json.dumps(record).encode() + b"\n" for record in each_line)


def texts(scan):
    return [held.text.decode() for held in scan.latest_history.holdings.documents.values()]


SETTINGS = {"cwd": "/", "model": "m", "approval_policy": "never", "permission_profile": {"type": "disabled"}}
RECORDS = [
    {"type": "session_meta", "payload": {"id": "t", "history_base": {"thread_id": "fuzzed", "end_byte_offset": 0}}},
    {"type": "event_msg", "payload": {"type": "task_started", "turn_id": "1", "model_context_window": 9}},
    {"type": "turn_context", "payload": SETTINGS},
    developer(FULL),
    compacted(message(FULL)),
    {"type": "event_msg", "payload": {"type": "token_count", "info": {"last_token_usage": {"input_tokens": 5}}}},
    developer(DELTA),
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("transcripts") / "rollout-fuzzed.jsonl"


def in_two_steps(path, data, cut):
    path.write_bytes(data[:cut])
    first = Transcripts().replay(str(path))
    path.write_bytes(data)
    return Transcripts(recall=lambda _, end: first if end is None else None).replay(str(path))


@given(spliced(as_lines(RECORDS)) | reshaped(RECORDS).map(as_lines), st.integers(0, 4000))
def test_a_damaged_transcript_gives_no_wrong_text_and_reads_the_same_in_steps(path, data, cut):
    path.write_bytes(data)
    recorded.settings(str(path))
    held = texts(Transcripts().replay(str(path)))
    assert held in ([], [OLD], [NEW])
    assert held != [NEW] or json.dumps(DELTA).encode() in data
    assert texts(in_two_steps(path, data, cut)) == held


@given(spliced(as_lines(RECORDS[:4])) | reshaped(RECORDS[:4]).map(as_lines), st.integers(0, 4000))
@example(as_lines(RECORDS[:4]), 0)
def test_damage_does_not_hide_the_captures_that_follow_it(path, damaged_start, cut):
    data = damaged_start + b"\n" + as_lines(RECORDS[4:])
    assert texts(in_two_steps(path, data, cut)) == [NEW]


def test_a_scan_that_runs_out_of_time_goes_on_where_it_stopped(path, monkeypatch):
    monkeypatch.setattr(replay, "_STRETCH_BYTES", 1)  # So each call reads one piece of a megabyte.
    output = {"type": "response_item", "payload": {"type": "function_call_output", "output": "x" * 1000}}
    path.write_bytes(as_lines([developer(FULL), *[output] * 3000, developer(DELTA)]))
    kept = [None]
    for _ in range(4):
        transcripts = Transcripts(Deadline(0), lambda *_: kept[-1])
        with pytest.raises(OutOfTime):
            transcripts.replay(str(path))
        kept.extend(transcripts.progress.values())
    offsets = [scan.offset for scan in kept[1:]]
    assert offsets == sorted(set(offsets))
    assert texts(Transcripts(Deadline(0), lambda *_: kept[-1]).replay(str(path))) == [NEW]


def test_a_compaction_full_of_images_is_read_in_little_memory(path):
    image = {"type": "message", "role": "user", "content": [{"type": "input_image", "image_url": "A" * 8_000_000}]}
    path.write_bytes(as_lines([developer(FULL), developer(DELTA), compacted(*[image] * 5, message(FULL))]))
    tracemalloc.start()
    scan = Transcripts().replay(str(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert texts(scan) == [OLD]
    assert peak < path.stat().st_size / 4


@given(st.lists(st.text('\\"aé\n', max_size=8), max_size=5), st.integers(1, 7))
def test_emptying_long_strings_keeps_the_short_ones_wherever_a_piece_ends(short, piece_bytes):
    line = json.dumps([*short, '\\"' * 700, *short]).encode()
    pieces = [line[start : start + piece_bytes] for start in range(0, len(line), piece_bytes)]
    assert json.loads(lines._without_long_strings(pieces)) == [*short, "", *short]


ODD_VALUES = [None, 5, "text", ["text"], {"key": [1]}]


@pytest.mark.parametrize("odd", ODD_VALUES, ids=repr)
def test_a_field_that_only_another_reader_needs_damages_no_capture(odd):
    fields = ["id", "name", "call_id", "arguments", "input", "output", "error", "message", "command", "item", "cwd"]
    item = message(FULL) | dict.fromkeys(fields, odd) | {"content": [{"type": odd, "path": odd, "text": FULL}]}
    line = {"type": "response_item", "timestamp": odd, "payload": item}
    assert parse.records_in(as_lines(line)) == [records.OurMessage(FULL)]
    assert parse.records_in(as_lines(compacted(item))) == [records.Compacted((records.OurMessage(FULL),))]


@pytest.mark.parametrize("odd", ODD_VALUES, ids=repr)
def test_a_field_that_only_another_reader_needs_hides_no_call_or_turn(path, odd):
    call = {"type": "function_call", "call_id": "1", "arguments": '{"cmd": "make"}', "id": odd, "name": odd}
    content = [
        ("event_msg", {"type": "task_started", "model_context_window": odd}),
        ("response_item", call | {"content": odd}),
        ("response_item", {"type": "function_call_output", "call_id": "1", "output": odd}),
        ("compacted", {"replacement_history": odd, "message": odd}),
        ("event_msg", {"type": "task_complete", "error": odd}),
    ]
    data = as_lines([{"timestamp": "1970-01-01T00:00:09Z", "type": kind, "payload": body} for kind, body in content])
    path.write_bytes(data)
    assert activity.since(str(path), 0, len(data), now=10) == [records.Command("make", "", 9, 9)]
    told = summary.of(str(path))
    assert (len(told.turns), told.compactions) == (1, 1)
    assert not recorded.turn_is_open(str(path))
