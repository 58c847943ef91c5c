"""Building the agenda in process, where five requests in six are concluded with five results each."""

import pytest

from loopx_context.work import agenda, inbox, store


@pytest.mark.parametrize("requests", [300, 3000])
@pytest.mark.parametrize("kind", store.KINDS)
def test_agenda(tmp_path, in_bare_starts, kind, requests):
    store.create(str(tmp_path), kind)
    with store.writing(str(tmp_path), seconds=3600) as ledger:
        for number in range(requests):
            key = inbox.add(ledger, f"Check part {number} of the export against the specification.").id
            for step in range(5 if number % 6 else 1):
                remainder = ("Validate the remaining columns.", "The fixture is ready.") if step < 4 else ()
                inbox.report(ledger, key, f"update-{step}", "Checked another group of columns. " * 6, *remainder)

    def build():
        contents = agenda.load(str(tmp_path), with_todos=True, seconds=60)
        return agenda.build(contents, "loopx-context", ["thread"])

    assert in_bare_starts(build, rounds=20).count("remaining: ") >= 50
