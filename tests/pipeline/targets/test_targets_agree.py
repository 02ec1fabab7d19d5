"""The same rules and rows get the same verdicts from every command that judges rows."""

import json

import polars as pl
import pytest
from support.iceberg import catalog_of
from support.project import OPEN_GATE, Project

from dq.cli import main
from dq.config.branch import Branch
from dq.lake.ledger.attempts import Ledger
from dq.operations.gating import dry_run
from dq.operations.replay import replay
from dq.pipeline import Request

DAY = "2026-06-01"
ROWS = pl.DataFrame({"id": [1, 2, 3, 4], "a": [1, -1, 1, -1], "b": [-1, 1, -1, 1]})
RULES = """Rules = [
    (ColumnValues "a" > 0) or (ColumnValues "b" > 0),
    ReferentialIntegrity "id" "r.id" = 1,
    ColumnValues "a" > 0 where "id > 1",
    CustomSql "select count(*) from primary where a < 0" = 2
]"""


def verdicts(rules):
    return [(rule.result, rule.failed) for rule in rules]


@pytest.mark.parametrize("known", [[1, 2, 3, 4], [1, 2]], ids=["all known", "some unknown"])
@pytest.mark.parametrize("composite", ["column", "row"])
def test_every_command_agrees(tmp_path, capsys, monkeypatch, composite, known):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"id": known}).write_parquet("r.parquet")
    shared = {"composite": composite, "references": {"r": "r.parquet"}}
    audits = {"audits": {"t": {"table": f"raw/dt={DAY}", "rules": "rules.dqdl", **shared}}}
    project = Project(tmp_path, RULES, audits, gate=OPEN_GATE, **shared)
    data, dataset = project.deliver(DAY, ROWS, "a.parquet"), project.dataset
    options = ["--rules", "rules.dqdl", "--composite", composite, "--ref", "r=r.parquet", "--json"]

    def printed(*arguments):
        main(list(arguments))
        return json.loads(capsys.readouterr().out)

    def audited(*arguments):
        return [(rule["result"], rule["failed"]) for rule in printed("audit", *arguments)["rules"]]

    checked = printed("check", data, *options)["RuleResults"]
    [gated] = project.run()
    catalog = catalog_of(dataset.project)
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", ROWS.to_arrow().schema)
    table.append(ROWS.head(1).to_arrow())
    table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, "b").commit()
    table.append(ROWS.to_arrow(), branch="b")
    printed("wap", "n.t", "--branch", "b", *options)
    [[branched]] = Ledger(Branch.of(dataset.project, "n.t", "b", rules="-")).by_partition().values()

    found = {
        "check": [(rule["Result"], rule["RuleMetrics"]["FailedCount"]) for rule in checked],
        "gate": verdicts(gated.rules),
        "dry run": verdicts(next(dry_run(dataset, [gated.partition], Request()))[0].rules),
        "replay": verdicts(next(replay(dataset, ["rules.dqdl"])).after.rules),
        "audit": audited("t", "--json"),
        "audit of a path": audited(data, *options),
        "wap": verdicts(branched.rules),
    }
    right = [
        ("PASS" if composite == "row" else "FAIL", 0),
        ("PASS", 0) if len(known) == 4 else ("FAIL", 2),
        ("FAIL", 2),
        ("PASS", 0),
    ]
    assert found == dict.fromkeys(found, right)
