"""Dynamic rules, `dq history` and `dq replay`, through the real gate."""

import json
from datetime import date, timedelta

import pytest
from support.project import Project, as_partition

from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.history import History
from dq.operations import waive

FLOOR = "RowCount >= min(last(3))"
BLOCK = ' labels=["on_fail"="block"]'
ROWS = "Dataset.*.RowCount"


def day(number):
    return date(2026, 6, 1) + timedelta(number)


def csv(count, bad=0):
    return "id,amount\n" + "".join(f"{n},{-5 if n < bad else 10 + n}\n" for n in range(count))


def gated(folder, counts, rules=FLOOR + BLOCK, **settings):
    project = Project(folder, rules, **settings)
    for number, count in enumerate(counts):
        project.deliver(day(number), csv(count))
    return project, project.run()


def outcomes(attempts):
    return "".join(attempt.outcome[0] for attempt in attempts)


def printed(project, capsys, *arguments, status=0):
    capsys.readouterr()
    assert project.dq(*arguments, "--json") == status
    return json.loads(capsys.readouterr().out)


def snapshot(folder):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def test_a_blocked_day_is_no_baseline_but_a_waived_one_is(tmp_path):
    project, attempts = gated(tmp_path, [100, 100, 100, 5, 5])
    assert outcomes(attempts) == "pppbb"
    assert [a.rules[0].warming_up for a in attempts] == [True, True, True, False, False]

    waive.grant(project.dataset, as_partition(day(3)), FLOOR, "ana", "a shop closed")
    assert outcomes([project.reprocess(day(3)), project.reprocess(day(4))]) == "pp"


def test_a_middle_date_is_judged_by_the_dates_before_it(tmp_path):
    project, attempts = gated(tmp_path, [10, 10, 10, 20, 30, 40, 50])
    assert outcomes([*attempts, project.reprocess(day(3))]) == "p" * 8
    project.deliver(day(3), csv(9))
    assert project.reprocess(day(3)).outcome == "blocked"


def test_each_date_is_one_point_from_its_last_published_attempt(tmp_path):
    project, _ = gated(tmp_path, [10, 20, 30], "RowCount > 5")
    dataset = project.dataset
    history = History(dataset, ledger := Ledger(dataset))

    def before(number):
        return [point.value for point in history.before(as_partition(day(number))).get(ROWS, [])]

    assert [before(0), before(3), before(2)] == [[], [10, 20, 30], [10, 20]]
    for count in (25, 1):
        project.deliver(day(1), csv(count))
        project.reprocess(day(1))
    ledger.refresh()
    assert before(3) == [10, 25, 30]
    assert project.dq("history", "d", "--exclude", day(0)) == 0
    assert before(3) == [25, 30]


def test_an_excluded_point_leaves_the_baseline_until_it_is_restored(tmp_path, capsys):
    project, attempts = gated(tmp_path, [10, 90, 10], "RowCount >= last()" + BLOCK)
    assert outcomes(attempts) == "ppb"

    why = ["--reason", "a load test", "--by", "ana"]
    assert project.dq("history", "d", "RowCount", "--exclude", day(1), *why) == 0
    assert project.reprocess(day(2)).outcome == "published"
    points = printed(project, capsys, "history", "d", "rowcount")["points"]
    assert [(p["value"], p["excluded"] and p["excluded"]["by"]) for p in points] == [
        (10, None), (90, "ana"), (10, None),
    ]  # fmt: skip

    assert project.dq("history", "d", "--restore", day(1)) == 0
    assert project.reprocess(day(2)).outcome == "blocked"


def test_history_shows_bands_and_keeps_extremes_until_asked(tmp_path, capsys):
    rules = 'Rules = [ RowCount > 0 ] Analyzers = [ ColumnValues "amount" ]'
    project, attempts = gated(tmp_path, [100, 101, 99, 100, 40], rules)
    assert (outcomes(attempts), attempts[-1].score) == ("ppppp", 1)
    assert attempts[-1].observations

    points = printed(project, capsys, "history", "d", ROWS)["points"]
    assert [point["anomaly"] for point in points] == [False] * 4 + [True]
    latest = {m["metric"]: m["latest"] for m in printed(project, capsys, "history", "d")["metrics"]}
    assert (latest[ROWS], latest["Column.amount.Maximum"]) == (40, None)

    assert project.dq("history", "d", "Maximum") == project.dq("history", "d") == 0
    assert "110" in capsys.readouterr().out
    assert project.dq("history", "d", "Dataset.*.RowCont") == 2
    assert project.dq("history", "d", "--exclude", day(9)) == 2
    assert f'did you mean "{ROWS}"' in capsys.readouterr().err


PROPOSALS = {  # Rules, range, outcomes.
    "rows":       ('ColumnValues "amount" > 0 with threshold > 0.95', (0, 6), "ppbpppp"),
    "new series": ('Sum "amount" >= min(last(2))' + BLOCK,            (0, 6), "ppbpbbp"),
    # The third date's older attempt stays published, so it stays in the history.
    "kept point": (f"RowCount >= last(){BLOCK}",                      (2, 4), "bpb"),
    "let in":     (f"RowCount >= last(){BLOCK}",                      (5, 6), "bp"),
    "looser":     ("RowCount > 0",                                    (0, 6), "ppppppp"),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("rules, span, expected", PROPOSALS.values(), ids=list(PROPOSALS))
def test_replay_predicts_what_reprocessing_does(tmp_path, capsys, rules, span, expected):
    project = Project(tmp_path / "project", "RowCount > 10", gate={"max_quarantined": 0.5})
    for number, shape in enumerate([(50,), (50, 1), (40, 9), (60,), (20,), (5,), (70,)]):
        project.deliver(day(number), csv(*shape))
    assert outcomes(project.run()) == "pppppbp"
    (proposal := tmp_path / "new.dqdl").write_text(f"Rules = [ {rules} ]")
    untouched = snapshot(project.folder)

    replay = ["replay", "d", "--rules", proposal, "--from", day(span[0]), "--to", day(span[1])]
    predicted = printed(project, capsys, *replay)
    assert snapshot(project.folder) == untouched

    project.set_rules(rules)
    done = [project.reprocess(day(number)) for number in range(span[0], span[1] + 1)]
    assert outcomes(done) == expected
    fields = {"outcome", "score", "rows", "causes", "withdrawn"}
    assert [each["after"] for each in predicted["dates"]] == [
        attempt.model_dump(mode="json", include=fields) for attempt in done
    ]
    added, removed = predicted["rules"]
    assert (added["change"], removed["change"]) == ("added", "removed")
    assert added["after"]["rows_failed"] == sum(attempt.rules[0].failed for attempt in done)


def test_replay_in_words(tmp_path, capsys):
    project, _ = gated(tmp_path, [10, 20], "RowCount > 0")
    (proposal := tmp_path / "new.dqdl").write_text("Rules = [ RowCount > 15 ]")
    assert project.dq("replay", "d", "--rules", proposal, "--exit-code") == 1
    text = capsys.readouterr().out
    assert "published -> blocked" in text
    assert "1 of 2 verdicts would change" in text
    assert project.dq("replay", "d", "--rules", tmp_path / "absent.dqdl") == 2
    assert project.dq("replay", "d", "--rules", proposal, "--from", day(5)) == 2
