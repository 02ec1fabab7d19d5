import json
import os
import subprocess
import sys

import polars as pl
import pytest
import yaml
from deltalake import write_deltalake
from support.prefect_server import prefect_server
from support.servers import http_server

from dq.cli import main

SALES = pl.DataFrame({"region": ["eu", "eu", "us"], "amount": [1, 2, -987654]})
POSITIVE = 'ColumnValues "amount" > 0'


def as_delta(folder, rows):
    write_deltalake(folder, rows.to_arrow(), partition_by=rows.columns[:1], mode="overwrite")


def as_parquet(folder, rows):
    for (value,), part in rows.partition_by(rows.columns[0], as_dict=True).items():
        part[:, 1:].write_parquet(folder / f"{rows.columns[0]}={value}" / "0.parquet", mkdir=True)


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def configure(tmp_path):
    def write(rules, notify=(), **settings):
        (tmp_path / "rules.dqdl").write_text(f"Rules = [ {rules} ]")
        audits = {"sales": {"table": "sales", "rules": "rules.dqdl", **settings}}
        (tmp_path / "dq.yaml").write_text(
            yaml.safe_dump({"notify": list(notify), "audits": audits})
        )

    return write


@pytest.fixture
def audit(capsys):
    def run(*arguments):
        status = main(["audit", "sales", "--json", *arguments])
        found = json.loads(capsys.readouterr().out)
        return status, found["outcome"], found["rows"]

    return run


@pytest.mark.parametrize("write", [as_delta, as_parquet])
def test_a_filter_leaves_other_partitions_unread(tmp_path, configure, audit, write):
    write(tmp_path / "sales", SALES)
    configure(POSITIVE)
    assert audit() == (1, "failed", 3)

    for file in (tmp_path / "sales" / "region=us").iterdir():
        file.write_bytes(b"not Parquet")
    assert audit("--partition", "region=eu") == (0, "passed", 2)
    assert audit("--partition", "region=eu", "--rules", "rules.dqdl") == (0, "passed", 2)
    assert audit("--partition", "region=asia") == (1, "failed", 0)
    assert audit("--partition", "amount=1") == audit() == (2, "error", 0)


def test_history_follows_the_date_and_learns_only_what_passes(tmp_path, configure, audit, capsys):
    days = {"2026-06-01": 9, "2026-06-02": 2, "2026-06-03": 2}
    rows = [(day, 1) for day, count in days.items() for _ in range(count)]
    as_delta(tmp_path / "sales", pl.DataFrame(rows, ["dt", "amount"], orient="row"))
    configure("RowCount >= last()", partitions={"dt": "{date}"})
    assert [audit("--date", day)[0] for day in days] == [0, 1, 1]

    assert audit("--date", "2026-06-02", "--accept", "a shop closed")[0] == 0
    assert audit("--date", "2026-06-03")[0] == 0
    assert main(["history", "sales", "RowCount", "--json"]) == 0
    assert [p["value"] for p in json.loads(capsys.readouterr().out)["points"]] == [9, 2, 2]


def test_a_failure_is_told_once_and_so_is_the_recovery(tmp_path, configure, audit):
    with http_server() as inbox:
        configure(POSITIVE, notify=[{"webhook": inbox.url}])
        as_delta(tmp_path / "sales", SALES)
        inbox.status = 500
        audit("--date", "2026-06-01")
        inbox.status = 200
        audit("--date", "2026-06-02")
        audit("--date", "2026-06-03")
        as_delta(tmp_path / "sales", SALES.head(2))
        audit("--date", "2026-06-04")
    details = [event["detail"] for event in inbox.json()]
    assert [(each["kind"], each["outcome"]) for each in details] == [
        ("alert", "failed"), ("event", "failed"), ("recovery", "passed"),
    ]  # fmt: skip
    assert POSITIVE in details[0]["message"]
    assert "987654" not in json.dumps(details)


@pytest.mark.parametrize(
    "settings, arguments, words",
    [
        ({}, ["sale"], 'did you mean "sales"'),
        ({}, ["sales"], "no such file"),
        ({}, ["sales", "--partition", "eu"], "COLUMN=VALUE"),
        ({"partitions": {"dt": "{date}{hour}"}}, ["sales"], "write the date as {date}"),
        ({"timezone": "Mars"}, ["sales"], "IANA time zone"),
    ],
)
def test_mistakes_are_explained(configure, capsys, settings, arguments, words):
    configure(POSITIVE, **settings)
    assert main(["audit", *arguments]) == 2
    assert words in capsys.readouterr().err


FLOW = """
from datetime import timedelta
from dq import config
from dq.flows import audit, serve

served = serve.deployments(config.load(), timedelta(minutes=5))[0]
print(served.name, served.schedules[0].schedule.cron)
print(audit.audit(**served.parameters, return_state=True).name)
"""


@pytest.mark.slow
def test_an_audit_is_a_scheduled_flow(tmp_path, configure):
    as_delta(tmp_path / "sales", SALES)
    configure(POSITIVE, schedule="0 6 * * *")
    environment = os.environ | prefect_server().environment
    done = subprocess.run(
        [sys.executable, "-c", FLOW], env=environment, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["sales-audit 0 6 * * *", "Failed"], done.stderr
    assert "987654" not in done.stderr
