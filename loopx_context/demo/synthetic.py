"""A seeded, invented plan and its history, for `demo`, the benchmarks and the tests."""

from __future__ import annotations

import random

_VERBS = ("Add", "Measure", "Document", "Validate", "Simplify", "Retry", "Migrate", "Cache", "Log", "Test")
_THINGS = ("the importer", "the search index", "the audit trail", "the export job", "the rate limiter", "the schema")
_CONDITIONS = (
    "so that a restart loses nothing",
    "without holding a table lock",
    "for tenants with over {} records",
    "and keep the p95 under {} ms",
    "before release {} is tagged",
    "with a clear error for {} or more failures",
)


def _task(rng: random.Random) -> str:
    condition = rng.choice(_CONDITIONS).format(rng.randrange(2, 900))
    return f"- [ ] T{rng.randrange(100_000):05}: {rng.choice(_VERBS)} {rng.choice(_THINGS)} {condition}.\n"


def edit(rng: random.Random, lines: list[str]) -> None:
    """Tick, reword, add or drop one task."""
    place = rng.choice([index for index, line in enumerate(lines) if line.startswith("- [")])
    action = rng.random()
    if action < 0.4 and "[ ]" in lines[place]:
        lines[place] = lines[place].replace("[ ]", "[x]")
    elif action < 0.6:
        lines[place] = f"{lines[place][:-2]}, as agreed in review {rng.randrange(1000)}.\n"
    elif action < 0.9 or len(lines) < 20:
        lines.insert(place + 1, _task(rng))
    else:
        del lines[place]


def history(seed: int, size: int, steps: int) -> list[bytes]:
    """A plan of about `size` bytes, then `steps` revisions of one to five edits each."""
    rng = random.Random(seed)
    lines = ["# Plan: harden the data service\n"]
    total = phase = 0
    while total < size:
        phase += 1
        section = ["\n", f"## Phase {phase}\n", "\n", *(_task(rng) for _ in range(rng.randint(4, 12)))]
        lines += section
        total += sum(map(len, section))
    lines += ["\n", "## Stop conditions\n", "\n", "- STOP before any change to the production database.\n"]
    revisions = ["".join(lines).encode()]
    for _ in range(steps):
        for _ in range(rng.randint(1, 5)):
            edit(rng, lines)
        revisions.append("".join(lines).encode())
    return revisions
