"""Generated plans with repeated fields, in each shape that planning tools write, and edits to them."""

import json
import random

STATUSES = ["pending", "in_progress", "blocked", "done"]
WORDS = [
    "parse",
    "index",
    "export",
    "audit",
    "retry",
    "cache",
    "schema",
    "t166.1",
    "tenant",
    "limit",
    "queue",
    "import",
    "stream",
    "report",
    "café",
    "目标。",
]


def sentence(rng, length):
    return " ".join(rng.choices(WORDS, k=length))


def task(rng, number, nested=True):
    """Subtasks are numbered from 1 in each task, so only the title occurs once."""
    title = f"{sentence(rng, rng.choice([2, 14]))} job{rng.randrange(10**6)}"
    fields = {"id": number, "title": title, "status": rng.choice(STATUSES), "owner": rng.choice(["api", "web"])}
    return fields | ({"subtasks": [task(rng, n + 1, False) for n in range(rng.randrange(3))]} if nested else {})


def edit(rng, tasks):
    """Change a field, or add, drop or move a task or subtask."""
    siblings = rng.choice([tasks, tasks, rng.choice(tasks)["subtasks"] or tasks])
    place, action = rng.randrange(len(siblings)), rng.random()
    if action < 0.5:
        siblings[place]["status"] = rng.choice(STATUSES)
    elif action < 0.6:
        siblings[place]["title"] += " again"
    elif action < 0.8 or len(siblings) < 3:
        number = max(each["id"] for each in siblings) + 1
        siblings.insert(place + rng.randrange(2), task(rng, number, siblings is tasks))
    elif action < 0.9:
        del siblings[place]
    else:
        siblings.insert(rng.randrange(len(siblings)), siblings.pop(place))


def as_json(tasks):
    return json.dumps({"master": {"tasks": tasks}}, indent=2, ensure_ascii=False) + "\n"


def as_sorted_json(tasks):
    """The status comes before the title."""
    return json.dumps(tasks, indent="\t", sort_keys=True, ensure_ascii=False)


def yaml_list(tasks, margin, order):
    lines = []
    for each in tasks:
        lines += [f"{margin}# Reviewed"] if each["id"] % 3 == 0 else []
        lines += [f"{margin}{' ' if n else '-'} {key}: {each[key]}" for n, key in enumerate(order)]
        if each.get("subtasks"):
            lines += [f"{margin}  subtasks:", *yaml_list(each["subtasks"], margin + "  ", order)]
    return lines


def as_yaml(tasks):
    return "\n".join(["# Sprint", "tasks:", *yaml_list(tasks, "  ", ["id", "title", "status", "owner"]), ""])


def as_yaml_with_the_status_first(tasks):
    return "\n".join([*yaml_list(tasks, "", ["status", "owner", "id", "title"]), ""])


def as_front_matter(tasks):
    return f"---\n{as_yaml(tasks)}---\n\n# State\n\nSee above.\n"


def as_sections(tasks, level=2):
    return "".join(
        f"{'#' * level} {each['title']}\n\n- **Status:** {each['status']}\n- **Owner:** {each['owner']}\n\n"
        + as_sections(each.get("subtasks", []), level + 1)
        for each in tasks
    )


def as_nested_list(tasks, margin=""):
    return "".join(
        f"{margin}- {each['title']}\n{margin}  - Status: {each['status']}\n{margin}  - Owner: {each['owner']}\n"
        + as_nested_list(each.get("subtasks", []), margin + "  ")
        for each in tasks
    )


def flattened(tasks):
    return [each for parent in tasks for each in (parent, *parent["subtasks"])]


def as_paragraphs(tasks):
    blocks = [f"**{each['title']}**\nOwner: {each['owner']}\nStatus: {each['status']}\n" for each in flattened(tasks)]
    return "# Plan\n\n" + "\n---\n\n".join(blocks)


def as_table(tasks):
    rows = [f"| {each['title']} | {each['owner']} | {each['status']} |\n" for each in flattened(tasks)]
    return "".join(["# Plan\n\n| Task | Owner | Status |\n|---|---|---|\n", *rows])


SHAPES = [
    as_json,
    as_sorted_json,
    as_yaml,
    as_yaml_with_the_status_first,
    as_front_matter,
    as_sections,
    as_nested_list,
    as_paragraphs,
    as_table,
]


def first_tasks(seed):
    rng = random.Random(seed)
    return rng, [task(rng, number + 1) for number in range(8)]


def history(shape, seed, steps):
    rng, tasks = first_tasks(seed)
    revisions = [shape(tasks).encode()]
    for _ in range(steps):
        for _ in range(rng.randint(1, 3)):
            edit(rng, tasks)
        revisions.append(shape(tasks).encode())
    return revisions
