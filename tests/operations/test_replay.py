"""A replay takes its dates in turn, each under the schema that those before it leave."""

import pytest
from support.project import Project

from dq.operations.replay import replay


@pytest.mark.parametrize("widens", [False, True])
def test_dates_get_the_verdicts_that_they_would_get_in_turn(tmp_path, widens):
    project = Project(tmp_path)
    for day in range(1, 5):
        project.deliver(f"2026-06-0{day}", "n\n" + "1\n" * day)
    project.run()
    expected = ["blocked", "blocked", "published", "published"]
    if widens:  # The next date then lacks a column.
        project.configure(schema="FORWARD", columns={"m": {"required": True}})
        project.deliver("2026-06-05", "n,m\n" + "1,1\n" * 3)
        project.deliver("2026-06-06", "n\n" + "1\n" * 3)
        expected += ["published", "blocked"]
    (rules := tmp_path / "new.dqdl").write_text("Rules = [ RowCount > 2 ]")
    assert [each.after.outcome for each in replay(project.dataset, [str(rules)])] == expected
