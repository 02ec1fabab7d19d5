"""`dq waive`, `dq retract` and `dq maintain`, as flows, so that the UI can do them."""

import datetime as dt
from functools import partial
from typing import Any

from prefect.states import Completed

from dq import notify
from dq.config import load
from dq.core.errors import BadRequest
from dq.flows import batch, forms
from dq.flows.definition import flow
from dq.flows.links import run_url
from dq.flows.states import safe_text
from dq.lake import Lake, maintenance
from dq.lake.ledger import waivers
from dq.operations import waive as waiving
from dq.operations.dates import to_reprocess
from dq.operations.naming import named
from dq.operations.retract import retract_and_tell
from dq.pipeline import Request
from dq.pipeline.failure import FAILURES
from dq.pipeline.raw.discovery import files_of


def _require_signed(reason: str, by: str) -> None:
    if not (reason.strip() and by.strip()):
        raise BadRequest("the ledger keeps who decided and why; fill in both reason and by")


@flow("dq-waive", partial(forms.run_name, "waive"))
def waive(
    dataset: str,
    date: dt.date,
    rule: str,
    reason: str,
    by: str,
    publish_rows: bool = False,
    revoke: bool = False,
    hour: int | None = None,
    file: str = "",
    config: str = "dq.yaml",
) -> Any:
    """Set one rule or gate limit aside for a date, an hour or a file, and gate that again.

    Args:
        dataset: Its name in dq.yaml.
        date: The date to let through.
        rule: A rule's text, a part of it or its number, or a limit such as min_score.
        reason: Why. The ledger keeps it.
        by: Your name.
        publish_rows: Publish the rule's failing rows too. Without it they are quarantined, and
            the date stays blocked if they are more than max_quarantined allows.
        revoke: End this waiver instead.
        hour: If the dataset is gated by hour, only this one, from 0 to 23.
        file: If it is gated by file, only the one of this name.
        config: The path of dq.yaml.
    """
    _require_signed(reason, by)
    found, given = load(config).dataset(dataset), forms.partition_of(date, hour, file)
    partitions = named(found, given, with_expected=True)
    if not rule.strip():
        raise BadRequest(f"say what to waive: a rule, or one of {', '.join(waivers.LIMITS)}")
    if revoke:
        waiving.revoke(found, partitions, rule, by, reason)
    else:
        target = waiving.target_of(found, rule)
        if publish_rows and target in waivers.LIMITS:
            raise BadRequest("publish_rows goes with a rule, not with a limit")
        for partition in partitions:
            waiving.grant(found, partition, target, by, reason, publish_rows)
    if not any(files_of(found, partition) for partition in partitions):
        name = "Revoked" if revoke else "Waived"
        return Completed(name=name, message=f"{dataset} {given} has no files to gate yet.")
    return batch.gate(
        config, dataset, Request("reprocess"), lambda found: to_reprocess(found, given, None, False)
    )


@flow("dq-retract", partial(forms.run_name, "retract"))
def retract(
    dataset: str,
    date: dt.date,
    reason: str,
    by: str,
    hour: int | None = None,
    file: str = "",
    config: str = "dq.yaml",
) -> Any:
    """Make curated and history as if a date, an hour or a file had never come.

    Args:
        dataset: Its name in dq.yaml.
        date: The date to take back. Reprocessing brings it back.
        reason: Why. The ledger keeps it.
        by: Your name.
        hour: If the dataset is gated by hour, only this one, from 0 to 23.
        file: If it is gated by file, only the one of this name.
        config: The path of dq.yaml.
    """
    _require_signed(reason, by)
    found = load(config).dataset(dataset)
    given = forms.partition_of(date, hour, file)
    attempts, deliveries, renewal = retract_and_tell(found, given, by, reason)
    batch.log_deliveries([*deliveries, *renewal.deliveries])
    return batch.conclude(found, [*attempts, *renewal.attempts])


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
