"""An old line is shortened between words, and keeps those that changed."""

import pytest
import reader
from deltas import body, check
from hypothesis import given
from hypothesis import strategies as st


def test_a_removed_block_keeps_its_headings_and_counts_blank_lines_too():
    block = [f"line {number}\n\n" for number in range(20)]
    block[10] = "### A heading " + "that is long " * 10 + "\n"
    assert body("start\n" + "".join(block) + "end\n", "start\nend\n") == (
        f"@@ 2,39\n- line 0\n- … 19 more lines …\n- {block[10].rstrip()}\n- … 16 more lines …\n- line 19\n"
    )


def test_a_shortened_line_keeps_the_words_that_changed():
    old = "Rule 4: " + "some words " * 20 + "under 256 MiB " + "other words " * 20 + "always\n"
    removal = body(old, old.replace("256", "192").replace("always", "never")).splitlines()[1]
    assert all(part in removal for part in ("Rule 4", "256 MiB", "always", "…"))
    assert len(removal) < len(old) / 3


@given(st.integers(8, 60), st.data())
def test_a_reworded_line_shows_each_changed_word_whole_and_is_cut_at_most_twice(length, data):
    words = [f"t{100 + number}.1" for number in range(length)]
    changed = data.draw(st.sets(st.sampled_from(words), min_size=1, max_size=length // 3))
    appended = data.draw(st.sampled_from(["", " and much more" * 40]))
    new = " ".join(word + "x" if word in changed else word for word in words) + appended
    shown = body(" ".join(words) + "\n", new + "\n").splitlines()[1].split()[1:]
    assert changed <= set(shown) <= {*words, "…"}
    assert shown.count("…") <= 2


def test_a_shortened_line_cannot_be_mistaken_for_one_that_stays():
    start = "a long common beginning " * 5
    assert "second" in body(f"{start}first {start}\n{start}second {start}\n", f"{start}first {start}\n")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (" only after the team has signed off and Ann has approved it.", ".", "Ann has approved it."),
        (" while the memory of the process on the build machine stays under 256 MiB.", ": 192 MiB.", "256"),
        (
            " for every tenant in the archive, and delete the files.",
            " for every tenant in the archive, and never delete the files.",
            "and delete",
        ),
    ],
)
@pytest.mark.parametrize("others", ["", "- Another line.\n"])
def test_dropped_and_inserted_words_show_in_the_old_line(old, new, words, others):
    start = "- Deploy the new service to production"
    assert words in body(f"{start}{old}\n", f"{start}{new}\n{others}").splitlines()[1]


@pytest.mark.parametrize("heading", ["ID", "Ticket", "编号"])
def test_a_removed_row_shows_its_id_in_any_column(heading):
    row = "| todo | front end | needs a review by the design team first | T2 | and a long remark after it |\n"
    table = f"| Status | Area | Notes | {heading} | Remark |\n|-|-|-|-|-|\n| done | api | none | T1 | none |\n"
    assert body(table + row, table).endswith("first | T2 …\n")


def test_a_line_that_is_both_moved_and_edited_shows_the_words_that_changed():
    task = "- [{}] Export every report of the archive as a stream, for each tenant, in under {} MiB of memory\n"
    plan = "## Open\n- [ ] Index\n{}- [ ] Audit\n\n## Done\n- [x] Parser\n{}"
    old, new = plan.format(task.format(" ", 256), ""), plan.format("", task.format("x", 512))
    check(old.encode(), new.encode())
    assert "under 256 MiB" in body(old, new)


def test_lines_that_swap_their_endings_show_them():
    line = "- Service {} is deployed to production by the release job on every weekday, {}\n"
    strict, loose = "only after two people have approved it", "with no review"
    old = line.format("A", strict) + line.format("B", loose)
    [hunk] = reader.hunks(body(old, line.format("A", loose) + line.format("B", strict)).encode())
    assert [shown.endswith(words) for shown, words in zip(hunk.old, (strict, loose), strict=True)] == [True, True]


def test_a_number_with_wide_commas_is_not_cut():
    line = "- 导出功能必须支持的最大行数为1\uff0c200\uff0c000行\uff0c并且在导出期间不得阻塞任何其他请求的处理\n"
    assert "000行\uff0c…" in body(f"start\n{line}end\n", "start\nend\n")


def test_a_dropped_task_shows_among_those_that_were_ticked_and_moved():
    kept = ["Parse the header", "Validate dates", "Handle a BOM", "Report errors", "Write docs", "Tag a release"]
    listed = [*kept[:3], "Never drop the audit table", *kept[3:]]
    old = "## Todo\n" + "".join(f"- [ ] {task}\n" for task in listed) + "## Done\n"
    new = "## Todo\n## Done\n" + "".join(f"- [x] {task}\n" for task in kept)
    assert reader.hunks(body(old, new).encode())[0].old == [f"- [ ] {task}" for task in listed]
