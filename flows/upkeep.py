"""`dq waive`, `dq retract` and `dq maintain`, as flows, so that the UI can do them."""

import datetime as dt
from typing import Any

from prefect.states import Completed

from dq import notify
from dq.config import load
from dq.core.errors import BadRequest
from dq.core.partition import Partition
from dq.flows import batch
from dq.flows.definition import flow
from dq.flows.links import run_url
from dq.flows.states import safe_text
from dq.lake import Lake, maintenance
from dq.lake.ledger import waivers
from dq.operations import waive as waiving
from dq.operations.dates import to_reprocess
from dq.operations.retract import retract_and_tell
from dq.pipeline import Request
from dq.pipeline.failure import FAILURES
from dq.pipeline.raw.discovery import files_of


def _require_signed(reason: str, by: str) -> None:
    if not (reason.strip() and by.strip()):
        raise BadRequest("the ledger keeps who decided and why; fill in both reason and by")


@flow("dq-waive", "waive {dataset} {date}")
def waive(
    dataset: str,
    date: dt.date,
    rule: str,
    reason: str,
    by: str,
    publish_rows: bool = False,
    revoke: bool = False,
    config: str = "dq.yaml",
) -> Any:
    """Set one rule or gate limit aside for one date, and gate that date again.

    Args:
        dataset: Its name in dq.yaml.
        date: The date to let through.
        rule: A rule's text, a part of it or its number, or a limit such as min_score.
        reason: Why. The ledger keeps it.
        by: Your name.
        publish_rows: Publish the rule's failing rows too. Without it they are quarantined, and
            the date stays blocked if they are more than max_quarantined allows.
        revoke: End this waiver instead.
        config: The path of dq.yaml.
    """
    _require_signed(reason, by)
    found, partition = load(config).dataset(dataset), Partition.of(date)
    if not rule.strip():
        raise BadRequest(f"say what to waive: a rule, or one of {', '.join(waivers.LIMITS)}")
    if revoke:
        waiving.revoke(found, [partition], rule, by, reason)
    else:
        target = waiving.target_of(found, rule)
        if publish_rows and target in waivers.LIMITS:
            raise BadRequest("publish_rows goes with a rule, not with a limit")
        waiving.grant(found, partition, target, by, reason, publish_rows)
    if not files_of(found, partition):
        name = "Revoked" if revoke else "Waived"
        return Completed(name=name, message=f"{dataset} {date} has no files to gate yet.")
    return batch.gate(
        config, dataset, Request("reprocess"), lambda found: to_reprocess(found, date, None, False)
    )


@flow("dq-retract", "retract {dataset} {date}")
def retract(dataset: str, date: dt.date, reason: str, by: str, config: str = "dq.yaml") -> Any:
    """Make curated and history as if a date had never come. Reprocessing brings it back.

    Args:
        dataset: Its name in dq.yaml.
        date: The date to take back.
        reason: Why. The ledger keeps it.
        by: Your name.
        config: The path of dq.yaml.
    """
    _require_signed(reason, by)
    found = load(config).dataset(dataset)
    attempts, deliveries = retract_and_tell(found, Partition.of(date), by, reason)
    batch.log_deliveries(deliveries)
    return batch.conclude(found, attempts[-1])


@flow("dq-maintain", "maintain {dataset}")
def maintain(dataset: str, config: str = "dq.yaml") -> Any:
    """Compact, vacuum and expire what the dataset no longer needs.

    Args:
        dataset: Its name in dq.yaml.
        config: The path of dq.yaml.
    """
    try:
        done = maintenance.maintain(Lake(load(config).dataset(dataset)))
    except FAILURES as error:
        cause = f"dq maintain: {safe_text(error)}"
        batch.log_deliveries(notify.report_failure(config, dataset, cause, run_url()))
        raise
    counts = (f"{name.replace('_', ' ')} {count:,}" for name, count in vars(done).items())
    return Completed(name="Maintained", message=", ".join(counts), data=done)
