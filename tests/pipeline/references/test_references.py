"""Datasets that refer to each other, and calendars."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
import yaml
from deltalake import write_deltalake
from support.plugins import own_rule_types  # noqa: F401
from support.project import OPEN_GATE, Project, as_partition, read_delta

from dq import config, pipeline
from dq.core.errors import ConfigError
from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.maintenance import maintain

RULE = 'ReferentialIntegrity "v" "c.v" = 1'
SHOP = Path(__file__).parents[3] / "examples" / "shop"


def outcomes(project, **span):
    return [(attempt.partition.date.day, attempt.outcome) for attempt in project.run(**span)]


def load(tmp_path, text):
    (tmp_path / "dq.yaml").write_text(text)
    return config.load(tmp_path)


@pytest.mark.usefixtures("own_rule_types")
def test_the_shop_example(tmp_path):
    subprocess.run([sys.executable, SHOP / "make_project.py", tmp_path], check=True)
    (monday := tmp_path / "raw/customers/dt=2026-03-09").rename(late := tmp_path / "late")

    def run():
        attempts = [
            a for each in config.load(tmp_path).in_order() for a in pipeline.run_dataset(each)
        ]
        return [
            (a.partition.date.day, a.outcome, a.rows.quarantined)
            for a in attempts
            if a.dataset == "orders"
        ]

    assert run() == [
        (6, "published", 0),
        (7, "published", 1),
        (8, "published", 0),
        (9, "not_ready", 0),
    ]
    late.rename(monday)
    assert run() == [(7, "published", 0), (9, "published", 0)]
    maintain(Lake(config.load(tmp_path).dataset("customers")))
    assert run() == []
    orders, customers = (
        read_delta(str(tmp_path / "lake/curated" / n)) for n in ("orders", "customers")
    )
    assert set(orders["id"]) == set(range(1, 81)) - {18, 38, 58}
    assert set(customers["id"]) == set(range(1, 32)) - {30}
    assert customers.filter(id=2).select("mail", "dt").row(0) == (
        "customer2@example.com",
        "2026-03-06",
    )
    [attempt] = Lake(config.load(tmp_path).dataset("orders")).ledger.attempts(
        as_partition("2026-03-06")
    )
    assert attempt.reference_versions == {"customers": 1, "products": 1}


@pytest.mark.parametrize("table", [False, True])
def test_only_rows_that_failed_on_a_reference_get_another_try(tmp_path, table):
    def write(*values):
        rows = pl.DataFrame({"v": values})
        write_deltalake(tmp_path / "c", rows, mode="overwrite") if table else rows.write_csv(
            tmp_path / "c.csv"
        )

    references = {"c": "c" if table else "c.csv"}
    project = Project(
        tmp_path, f'{RULE}, ColumnValues "v" < 5', references=references, gate=OPEN_GATE
    )
    write(1, 9)
    for day, value in {1: 2, 2: 2, 7: 9, 8: 1}.items():
        project.deliver(date(2026, 6, day), f"v\n1\n{value}\n")
    assert len(project.run()) == 4 and project.run() == []
    write(1, 2, 9)
    assert outcomes(project) == [(1, "published"), (2, "published")] and project.run() == []


def test_a_dated_reference_is_waited_for_but_a_date_without_files_is_missing(tmp_path):
    project = Project(
        tmp_path, RULE, references={"c": "c/{date:%Y%m%d}.csv"}, ready={"deadline": "1h"}
    )
    project.deliver("2026-06-01", "v\n1\n")
    assert outcomes(project, last="2026-06-02") == [(1, "not_ready"), (2, "missing")]
    (tmp_path / "c").mkdir()
    (tmp_path / "c/20260601.csv").write_text("v\n1\n")
    assert outcomes(project, last="2026-06-02") == [(1, "published")]


MISSING = {
    "weekday": (["03-05", "03-09"], "03-10", ["03-06", "03-10"]),
    "week": (["03-04", "03-12"], "03-24", ["03-18"]),
    "month": (["01-31", "03-30"], "05-30", ["02-28", "04-30"]),
}


@pytest.mark.parametrize("every", MISSING)
def test_only_a_calendars_dates_can_be_missing(tmp_path, every):
    (come, last, missing), project = (
        MISSING[every],
        Project(tmp_path, calendar=every, ready={"deadline": "1h"}),
    )
    for day in come:
        project.deliver(f"2026-{day}", "v\n1\n")
    now = datetime.fromisoformat(f"2026-{last}T23:00+00:00") + timedelta(hours=3)
    assert [f"{a.partition.date:%m-%d}" for a in pipeline.overdue(project.dataset, now)] == missing
    due = pipeline.survey(
        project.dataset, last=date.fromisoformat(f"2026-{last}"), expected=Partition("2026-03-08")
    ).due
    assert [f"{each.date:%m-%d}" for each in due] == sorted(come + missing)


def test_a_month_is_due_after_its_end_and_a_new_holiday_is_no_longer_missing(tmp_path):
    project = Project(
        tmp_path, raw="raw/{date:%Y/%m}/*", ready={"deadline": "5d", "since": "2026-02-10"}
    )
    late = [pipeline.overdue(project.dataset, datetime(2026, 3, n, 1, tzinfo=UTC)) for n in (5, 6)]
    assert [[a.partition.date for a in each] for each in late] == [[], [date(2026, 2, 1)]]
    assert outcomes(project, last="2026-02-28") == [(1, "missing")]
    project.configure(calendar={"except": ["2026-02-01"]})
    assert pipeline.survey(project.dataset, last=date(2026, 2, 28)).still_blocked == []


def test_defaults_merge_by_entry_and_mistakes_point_at_them(tmp_path):
    defaults = (
        "defaults:\n  raw: raw/{dataset}/{date}\n  rules: r\n  key: id\n  gate: {min_score: 0.5}\n"
    )
    project = load(
        tmp_path, defaults + "datasets:\n  a:\n  b: {key: null, gate: {max_deleted: 1}}\n"
    )
    a, b = project.datasets.values()
    assert (a.raw, a.key, b.key) == ("raw/a/{date}", ["id"], [])
    assert (a.gate.max_deleted, b.gate.max_deleted, b.gate.min_score) == (0.1, 1, 0.5)
    with pytest.raises(ConfigError) as error:
        load(tmp_path, defaults.replace("min_score", "min_scor") + "datasets: {a: , b: }\n")
    assert str(error.value).endswith(
        'dq.yaml:5:10: unknown key "min_scor"; did you mean "min_score"?'
    )
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "other, message",
    [
        ("a", r"dq.yaml:\d+:\d+: .* cycle.*: a -> b -> a"),
        ("aa", r'dq.yaml:\d+:\d+: no dataset "aa"'),
    ],
)
def test_a_cycle_or_an_unknown_dataset_is_located(tmp_path, other, message):
    datasets = {
        n: {"references": {"r": {"dataset": to}}} for n, to in {"a": "b", "b": other}.items()
    }
    with pytest.raises(ConfigError, match=message):
        load(
            tmp_path,
            yaml.safe_dump({"defaults": {"raw": "{date}", "rules": "r"}, "datasets": datasets}),
        )
