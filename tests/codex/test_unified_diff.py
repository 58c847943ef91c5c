"""The diff that Codex records for a patch."""

from loopx_context.codex import unified_diff


def test_a_diff_is_applied_and_undone_where_its_lines_are_now():
    diff = "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+c\n"
    assert unified_diff.apply("new\na\nb", diff) == "new\na\nc\n"
    assert unified_diff.undo("a\nc\n", diff) == "a\nb"
    assert unified_diff.apply("a\nx", diff) is None
