"""What a status says is true: only a deadline makes a date missing, and a typo changes nothing."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from support.command import day
from support.project import as_partition

from dq import config, pipeline
from dq.lake.ledger.attempts import Ledger

TODAY = datetime.now(UTC).date()


def ago(days):
    return TODAY - timedelta(days)


def dataset_of(p):
    return config.load(str(p.folder / "dq.yaml")).dataset("d")


def scheduled(p, *days_ago):
    p.configure(schedule="0 6 * * *", ready={"deadline": "8h"})
    for days in days_ago:
        p.write(f"raw/d/dt={ago(days)}/a.csv", f"id\n{days}\n")
    return p.dq("run", "d")


def outcomes(p):
    return {row["dt"]: row["outcome"] for row in p.read("quality/dates")}


def test_reprocessing_an_expired_date_records_nothing(p, alerts):
    p.gate(1, "id\n1\n")
    shutil.rmtree(p.folder / f"raw/d/dt={day(1)}")
    done = p.dq("reprocess", "d", day(1))
    assert done.code == 2 and done.says("curated keeps its rows")
    assert len(p.dq("explain", "d", "--date", day(1), "--json").text.split('"started"')) == 2
    assert outcomes(p) == {day(1): "published"} and not alerts


def test_repairing_an_expired_date_leaves_it_published(p, alerts):
    p.configure(rules='ColumnValues "v" > 0 with threshold > 0.5')
    p.gate(1, "v\n-5\n" + "1\n" * 40)
    shutil.rmtree(p.folder / f"raw/d/dt={day(1)}")
    assert p.repair(",-5", ",5").says("no file matches")
    assert p.dq("run", "d").code == 0 and outcomes(p) == {day(1): "published"} and not alerts


@pytest.mark.parametrize("typo", [400, -20])
def test_a_mistyped_date_changes_no_status(p, typo):
    scheduled(p, 0, 1, 2)
    assert p.dq("reprocess", "d", ago(typo)).code == 2
    assert p.dq("run", "d", "--from", ago(400)).code == 0
    assert len(Ledger(dataset_of(p)).partitions()) == 3


def test_a_date_that_a_flow_is_given_in_error_is_not_awaited(p):
    scheduled(p, 0, 1)
    assert pipeline.gate_date(dataset_of(p), ago(400)).outcome == "not_ready"
    assert p.dq("run", "d").says("nothing new") and not p.dq("status").says(str(ago(400)))


def test_a_deadline_still_makes_a_date_missing(p):
    assert scheduled(p, 0, 1, 2, 4).code == 1
    assert outcomes(p)[str(ago(3))] == "missing" and p.dq("status").says("missing")


def test_false_missing_records_of_an_earlier_release_do_not_show(p):
    scheduled(p, 0, 1, 2)
    shutil.rmtree(p.folder / f"raw/d/dt={ago(2)}")
    ledger = Ledger(dataset_of(p))
    for days, trigger in [(5, "reprocess"), (4, "run"), (2, "reprocess"), (-9, "reprocess")]:
        claim = ledger.claim(as_partition(ago(days)), trigger).blocked_by(
            "missing", "no file matches"
        )
        ledger.save(claim.but(outcome="missing").done())
    run = p.dq("run", "d", "--from", ago(9))
    assert run.code == 0 and list(outcomes(p).values()) == ["published"] * 3
    assert not p.dq("notify", "watch").says("missing") and p.dq("verify").code == 0
    assert not (run.says("missing") or p.dq("status").says("missing"))
    p.dq("report", "--out", "report.html")
    assert str(ago(4)) not in (p.folder / "report.html").read_text()


def test_a_waiver_for_a_date_before_the_first_is_refused(p):
    waive = ("--rule", "RowCount", "--reason", "r")
    p.deliver(9, "id\n1\n")
    assert p.dq("waive", "d", "2025-03-09", *waive).says(f"begins on {day(9)}")
    p.dq("run", "d")
    assert p.dq("waive", "d", "2025-03-09", *waive).code == 2
    p.deliver(8, "id\n1\n")
    assert [p.dq("waive", "d", day(n), *waive).code for n in (8, 10)] == [0, 0]


def test_a_dataset_whose_reference_is_gone_is_broken(p):
    p.write("c.csv", "id\n1\n")
    p.configure(rules='ReferentialIntegrity "id" "c.id" = 1', references={"c": "c.csv"})
    p.gate(1, "id\n1\n")
    (p.folder / "c.csv").unlink()
    overview = p.dq("status")
    assert overview.says("c.csv") and "broken" in overview.text.splitlines()[2]
    assert p.dq("status", "d").says("broken", "c.csv")
    p.dq("report", "--out", "report.html")
    assert "c.csv" in (p.folder / "report.html").read_text()


@pytest.mark.parametrize("every", ["week", "month"])
def test_a_period_is_published_if_any_of_its_dates_is(p, every):
    p.configure(key=["id"], calendar={"every": every})
    p.gate(10, "id\n2\n")
    p.dq("retract", "d", day(10), "--reason", "wrong")
    assert p.dq("wait", "d", day(9), "--timeout", "1s").says("retracted")
    p.gate(11, "id\n2\n")
    assert [p.dq("wait", "d", day(n), "--timeout", "1s").code for n in (9, 10)] == [0, 0]
