"""Many small dates are replayed in several processes, with the answers of one."""

import pytest
from support.project import Project

from dq.operations import replay


@pytest.mark.parametrize("widens", [False, True])
def test_dates_side_by_side_get_the_verdicts_that_they_get_in_turn(tmp_path, monkeypatch, widens):
    project = Project(tmp_path)
    for day in range(1, 5):
        project.deliver(f"2026-06-0{day}", "n\n" + "1\n" * day)
    project.run()
    if widens:  # The next date then lacks a column, which only a replay in turn can see.
        project.configure(schema="FORWARD", columns={"m": {"required": True}})
        project.deliver("2026-06-05", "n,m\n" + "1,1\n" * 3)
        project.deliver("2026-06-06", "n\n" + "1\n" * 3)
    (rules := tmp_path / "new.dqdl").write_text("Rules = [ RowCount > 2 ]")
    side_by_side, shares = replay._side_by_side, []
    monkeypatch.setattr(
        replay, "_side_by_side", lambda *a: shares.append(side_by_side(*a)) or shares[-1]
    )
    monkeypatch.setattr(replay.pl, "thread_pool_size", lambda: 2)

    def verdicts():
        found = replay.replay(project.dataset, [str(rules)])
        return [(each.after.partition, each.after.outcome, each.after.rows) for each in found]

    in_turn = verdicts()
    monkeypatch.setattr(replay, "DATES_FOR_A_PROCESS", 2)
    assert verdicts() == in_turn and len(shares[-1]) == (0 if widens else 4)
    assert [outcome for _, outcome, _ in in_turn[1:3]] == ["blocked", "published"]
