from dataclasses import dataclass
from datetime import UTC, date, datetime

import pytest
import yaml
from support.project import as_partition
from support.servers import http_server

from dq import config, notify
from dq.core.records import Cause, Rows, RuleRecord
from dq.lake.ledger.attempts import Ledger


@dataclass
class Site:
    """A project whose attempts are written straight into its ledger."""

    path: object

    def configure(self, **settings):
        dataset = {"raw": "raw/{date}.csv", "rules": "orders.dqdl"}
        self.path.write_text(yaml.safe_dump({"datasets": {"orders": dataset}, **settings}))
        self.project = config.load(self.path)
        self.dataset = self.project.dataset("orders")
        notify.enrol(self.dataset)

    def record(self, outcome, day=1, cause="min_score", **fields):
        ledger, published = Ledger(self.dataset), outcome == "published"
        verdict = {
            "state": "done",
            "outcome": outcome,
            "finished": datetime.now(UTC),
            "causes": [] if published else [Cause(kind=cause, message=f"because of {cause}")],
            "rows": Rows(read=10, quarantined=2, **{"published" if published else "held": 8}),
            "rules": [RuleRecord(rule='IsComplete "id"', result="PASS" if published else "FAIL")],
            "curated_changed": published,
            "curated_version": 3 if published else None,
            "metrics": {"Column.id.Maximum": 987654321.0},
        }
        claim = ledger.claim(
            as_partition(date(2026, 6, day)), "run", "http://127.0.0.1:4200/runs/flow-run/1"
        )
        attempt = claim.model_copy(update=verdict | fields)
        ledger.save(attempt)
        return attempt

    def run(self, *args, **fields):
        return notify.deliver(self.dataset, [self.record(*args, **fields)])

    def retry(self):
        return notify.deliver(self.dataset)

    def pending(self):
        return notify.pending(self.dataset)


@pytest.fixture
def inbox():
    with http_server() as inbox:
        inbox.details = lambda path="": [event["detail"] for event in inbox.json(path)]
        inbox.alerts = lambda path="": [each for each in inbox.details(path) if each["alert"]]
        yield inbox


@pytest.fixture
def site(tmp_path, inbox):
    site = Site(tmp_path / "dq.yaml")
    site.configure(notify=[{"webhook": f"{inbox.url}/hook"}])
    return site
