"""The guide's examples: `sh` blocks are run, and `text` blocks must be in what they print."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import read_delta
from support.servers import http_server

GUIDE = Path(__file__).parents[2] / "docs/guide"
CURATED = {
    "change-feeds": ("orders", "status", ["paid"]),
    "snapshots": ("customers", "id", list(range(3, 51))),
    "hours-and-files": ("clicks", "id", [1, 2, 3]),
    "drop-folders": ("orders", "id", [1, 2, 3, 4]),
    "references": ("orders", "order_id", [10, 11, 12]),
    "dbt": ("orders", "id", list(range(1, 40))),
    "data-contracts": ("orders", "id", list(range(1, 20))),
    "schema-changes": ("users", "email", ["ada@example.com", "bob@example.com"]),
}


def follow(pages, folder, **variables):
    text = "".join((GUIDE / f"{page}.md").read_text(encoding="utf-8") for page in pages)
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    script = re.sub(r"# exits (\d)", r"&& exit 9 || test $? = \1", script)
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert script and ran.returncode == 0, ran.stdout + ran.stderr
    for shown in re.findall(r"```text\n(.*?)```", text, re.DOTALL):
        assert shown in ran.stdout
    return ran.stdout


def test_the_first_pages_lead_to_a_repaired_dataset_with_alerts(tmp_path):
    with http_server() as inbox:
        route = inbox.url.replace("http://", "json://")
        printed = follow(["tutorial", "alerts", "schedule"], tmp_path, ALERT_URL=route)
    assert "50 read = 5 quarantined + 45 held" in printed
    curated = read_delta(str(tmp_path / "shop/lake/curated/exports"))
    assert (curated.height, curated["amount"].min()) == (250, 10.5)
    alerts = ["test alert", "2026-06-05 is blocked", "2026-06-05 recovered"]
    for alert, request in zip(alerts, inbox.requests, strict=True):
        assert alert in request.body.decode()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["check", "rules", "quarantine", "take-back", "erase", "read"])
def test_a_page_does_what_it_shows(page, tmp_path):
    assert follow([page], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", CURATED)
def test_a_feed_ends_with_the_rows_that_its_page_says(page, tmp_path):
    dataset, column, values = CURATED[page]
    follow([page], tmp_path)
    assert sorted(read_delta(str(tmp_path / "lake/curated" / dataset))[column]) == values
