"""The flows, as the command line runs them."""

import os
import sys
from collections.abc import Callable
from datetime import date

from dq import notify
from dq.errors import DqError
from dq.flows.connection import connected
from dq.records import Attempt, Trigger


def launch(
    config_path: str,
    dataset_name: str,
    days: list[date],
    trigger: Trigger = "run",
    on_attempt: Callable[[Attempt], None] = lambda attempt: None,
    drop_missing: bool = False,
) -> list[Attempt]:
    """Gate these dates in one flow run. A date that is not published raises nothing."""
    config = os.path.abspath(config_path)
    if not days:
        return []
    try:
        with connected(["dq.flows.gate", "dq.pipeline.run"]):
            return _run(config, dataset_name, days, trigger, on_attempt, drop_missing)
    except DqError as error:
        notify.report_failure(config, dataset_name, error)
        raise


def _run(
    config: str,
    dataset: str,
    days: list[date],
    trigger: Trigger,
    on_attempt: Callable[[Attempt], None],
    drop_missing: bool,
) -> list[Attempt]:
    import httpx
    from prefect import tags

    from dq.flows import gate
    from dq.flows.batch import Observer, observing

    observer = Observer(on_attempt)
    try:
        with observing(observer), tags(*gate.tags_for(dataset, trigger)):
            if len(days) == 1:
                state = gate.gate_date(
                    dataset, days[0], config, trigger, drop_missing, return_state=True
                )
            else:
                state = gate.gate_dates(
                    dataset, days, config, trigger, drop_missing, return_state=True
                )
    except httpx.HTTPError as error:
        if len(observer.attempts) < len(days):
            lost = f"lost the Prefect server ({type(error).__name__})"
            raise DqError(f"{lost}; run again to finish the remaining dates") from None
        state = None  # The ledger is the record, and it is complete.
    for delivery in observer.deliveries:
        if not delivery.delivered:
            print(f"{dataset}: {delivery}; the next run tries again", file=sys.stderr)
    if observer.failure:
        raise observer.failure
    if state and len(observer.attempts) < len(days):
        raise DqError(f"the flow run ended {state.name}: {state.message}")
    return observer.attempts
