"""Draws the README's chart. Needs matplotlib. Usage: python scripts/chart.py FOLDER... > docs/bytes.svg

Each folder holds one plan's revisions, as for `loopx-context bench --history`.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import PercentFormatter

from loopx_context.demo import costs, revisions

SERIES = {
    "diff_u3": ("diff -U3", "#e69f00"),
    "native": ("loopx-context", "#0072b2"),
    "added_lines": ("added lines alone (floor)", "#b0b0b0"),
}


def draw(folders: list[Path]) -> None:
    plans = {folder.name: costs.measure(revisions.from_folder(folder), "PLAN.md").changed for folder in folders}
    plans["all"] = {method: sum(plan[method] for plan in plans.values()) for method in costs.METHODS}
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fixed", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8.5, 3), layout="constrained")
    for offset, (method, (label, colour)) in enumerate(SERIES.items(), -1):
        places = [index + offset * 0.28 for index in range(len(plans))]
        shares = [plan[method] / plan["resend"] for plan in plans.values()]
        axes.bar_label(axes.bar(places, shares, 0.26, label=label, color=colour), fmt="{:.0%}", fontsize=8)
    axes.set_xticks(range(len(plans)), list(plans))
    axes.set_title("Bytes sent for edits, as a share of re-sending the plan", loc="left")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(sys.stdout, format="svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw([Path(argument) for argument in sys.argv[1:]])
