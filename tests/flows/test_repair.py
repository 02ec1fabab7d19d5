"""The deployment that takes an edited export."""

import json
from datetime import timedelta

import pytest

from dq import config
from dq.cli import main
from dq.core.errors import BadRequest
from dq.flows import repair, serve
from dq.lake import Lake
from dq.lake.ledger import repairs


def test_an_edited_export_is_taken_by_its_path(site, server):
    site.configure(gate={"min_score": 0, "max_quarantined": 1})
    [attempt] = site.launch([site.arrive(1, "id,amount\n1,5\n2,\n")])
    path = site.folder / "fix.csv"
    assert main(["quarantine", site.name, "--export", str(path), "--config", site.config]) == 0

    def ending(file):
        return repair.repair(site.name, file, "Sales", config=site.config, return_state=True)

    assert ending("fix.csv").name == "Unchanged"
    path.write_text(path.read_text().replace(",2,,", ",2,73519,"))
    assert ending("fix.csv").name == "Published"
    lake = Lake(dataset := config.load(site.config).dataset(site.name))
    assert lake.ledger.attempts(attempt.partition)[-1].rows.published == 2
    assert [each.by for each in repairs.journal(dataset).entries(attempt.partition)] == ["Sales"]

    path.write_text("_dq_id,amount\nsomeone@example.org,1\n")
    refused = ending(str(path))
    assert refused.is_failed() and "row 1" in refused.message and "someone" not in refused.message
    assert "73519" not in json.dumps(server.runs(site.name))
    served = serve.deployments(dataset.project, timedelta(days=1))
    assert f"{site.name}-repair" in {each.name for each in served}


def test_a_form_reaches_only_the_projects_kinds_of_store(site):
    site.configure(top={"lake": "abfss://lake@ours.invalid/dq"})
    project = config.load(site.config)
    for url in ("s3://b/fix.xlsx", "gs://b/a/fix.csv", "abfss://other@ours.invalid/fix.csv"):
        assert repair.located(project, url) == url
    for refused in (
        "https://files.invalid/fix.csv",
        "file:///fix.csv",
        "abfss://lake@theirs.invalid/fix.csv",
        "s3://files.invalid#/fix.csv",
        "dq.yaml",
    ):
        with pytest.raises(BadRequest, match="^file: "):
            repair.located(project, refused)
