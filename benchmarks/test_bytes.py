"""Byte costs: of a generated history, through the real Codex, and of returning from a review."""

import json

import oracle

from loopx_context.demo import costs, synthetic
from loopx_context.demo.loopback import say

HISTORY = synthetic.history(seed=7, size=20_000, steps=60)
FINDING = "The reviewer found this. " * 40


def test_generated_history(benchmark, figure):
    report = benchmark(costs.measure, HISTORY, "PLAN.md")
    figure(", ".join(f"{method} {share:.1%}" for method, share in report.share.items()))
    assert report.warm["native"] == 0


def test_bench_counts_what_the_model_receives(lab, figure):
    lab.init(HISTORY[0])
    received = []
    with lab.driver() as codex:
        thread = codex.new_thread()
        for number, text in enumerate(HISTORY):
            lab.write(text)
            lab.write(text, f"../history/{number}.md")
            codex.turn(thread)
            assert oracle.holds(lab.last) == {"PLAN.md": text.decode()}
            received.append(sum(len(message.encode()) for message in oracle.messages(lab.last)) - sum(received))
        codex.compact(thread)
        codex.turn(thread)
    report = lab.ok("bench", "--history", "../history")
    assert received == [step["bytes"] for step in report["steps"]]
    assert len(oracle.messages(lab.last)[0].encode()) == report["recovery"]["native"]
    figure(f"{sum(received):,} bytes received over {len(received)} turns, each as `bench` counts it")


def test_returning_from_a_review(lab, figure):
    """36 turns of 12 KB, compacted once at 100,000 tokens. The model reports 4 bytes a token."""
    lab.configure({"model_auto_compact_token_limit": 100_000, "model_providers.loopback.name": "OpenAI"})
    lab.init(synthetic.history(seed=7, size=60_000, steps=0)[0])
    lab.model.default = lambda request: say("Some progress was made. " * 500, tokens=request.size // 4)
    with lab.driver() as codex:
        parent = codex.new_thread()
        for _ in range(36):
            codex.turn(parent)

    def report(way, action):
        start = len(lab.model.requests)
        action()
        requests = lab.model.requests[start:]
        compactions, answers = sum(r.is_compaction for r in requests), "".join(lab.last.texts()).count(FINDING)
        figure(f"{way}: {sum(r.size for r in requests):,} bytes, {compactions} compactions, {answers} answers held")
        return answers

    def by_import():
        with lab.driver() as codex:
            thread = codex.new_thread()
            codex.call("thread/inject_items", object, threadId=thread, items=[*items, *say(FINDING).items])
            codex.turn(thread)

    records = map(json.loads, lab.transcript(parent).read_bytes().splitlines())
    items = [r["payload"] for r in records if r["type"] == "response_item" and r["payload"]["role"] != "developer"]
    lab.model.script.append(say(FINDING))
    lab.ok("review", "--thread", parent, "--prompt", "Check.")
    assert report("fork", lambda: lab.ok("deliver", "--prompt", "Go on.")) == 1
    lab.model.script.append(say(""))
    lab.ok("review", "--thread", parent, "--prompt", "Check.")
    assert report("resume", lambda: lab.ok("deliver", "--prompt", "Go on.")) == 0
    report("import", by_import)


def test_forty_ticks(figure):
    texts = synthetic.history(seed=7, size=23_000, steps=0)
    for _ in range(40):
        texts.append(texts[-1].replace(b"[ ]", b"[x]", 1))
    report = costs.measure(texts, "PLAN.md")
    assert report.reasons == {"changed": 40}
    figure(f"{report.changed['native']:,} bytes on a plan of {len(texts[0]):,}")
