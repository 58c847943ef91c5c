"""Telling what a text has lost, in process. Four times the text should take about four times as long."""

import json
import random
import time

import pytest

from loopx_context.changes.losses import losses
from loopx_context.document import line_text, requirements
from loopx_context.document.doc import Doc


def sentences(size, seed, vocabulary=5000):
    """About `size` bytes of them, with ten words each."""
    chance = random.Random(seed)
    words = ["".join(random.Random(number).choices("bcdfghklmprtaeiou", k=6)) for number in range(vocabulary)]
    return [" ".join(chance.choices(words, k=10)).capitalize() for _ in range(size // 76)]


def plan(lines, heading="Acceptance", form="- [ ] {}\n"):
    return f"## {heading}\n\n" + "".join(map(form.format, lines))


def stories(lines):
    return json.dumps([{"id": at, "acceptance": lines[at : at + 5]} for at in range(0, len(lines), 5)], indent=1)


EDITS = {
    "one tick": lambda size: (old := plan(sentences(size, 1)), old.replace("[ ]", "[x]", 1)),
    "a remark on each line": lambda size: (plan(lines := sentences(size, 1)), plan(lines, form="- [x] {} (ok)\n")),
    "criteria rewritten": lambda size: (plan(sentences(size, 1)), plan(sentences(size, 2))),
    "tasks rewritten": lambda size: (plan(sentences(size, 1), "Work"), plan(sentences(size, 2), "Work")),
    "twenty words in all": lambda size: (plan(sentences(size, 1, 20)), plan(sentences(size, 2, 20))),
    "one line repeated": lambda size: (plan(lines := sentences(size, 1, 1)), plan(lines, form="- {} (ok)\n")),
    "joined into one line": lambda size: (plan(lines := sentences(size, 1)), plan(["; ".join(lines)])),
    "only brackets": lambda size: (plan(["must " + "[a (" * (size // 4)]), plan(["must " + "(a [" * (size // 4)])),
    "json rewritten": lambda size: (stories(sentences(size, 1)), stories(sentences(size, 2))),
    "json broken": lambda size: (old := stories(sentences(size, 1)), old + ","),
}


def seconds(old, new):
    for cached in (line_text.gist, line_text.bare, requirements._kind_of):
        cached.cache_clear()
    path = "prd.json" if old.startswith("[") else "PLAN.md"
    started = time.process_time()
    losses(Doc(old, path), Doc(new, path))
    return time.process_time() - started


@pytest.mark.parametrize("edit", EDITS)
def test_losses(figure, edit):
    quarter, whole = seconds(*EDITS[edit](250_000)), seconds(*EDITS[edit](1_000_000))
    figure(f"{whole:.2f} s for 1 MB, {whole / quarter:.1f} times that for 250 KB")
