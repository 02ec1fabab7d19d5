"""`dq land`, as a flow."""

from typing import Any

from prefect import flow
from prefect.states import Completed, Failed

from dq.core.errors import DqError, is_failure
from dq.flows.batch import log_deliveries
from dq.flows.gate import GATE
from dq.flows.links import run_url
from dq.flows.states import error_state
from dq.operations import land as landing


@flow(name="dq-land", flow_run_name="land {dataset}", **GATE)
def land(dataset: str, config: str = "dq.yaml") -> Any:
    """Write the topic's new records to raw, for the gate to judge.

    Args:
        dataset: Its name in dq.yaml.
        config: The path of dq.yaml.
    """
    try:
        landed = landing.land(config, dataset, log_deliveries, run_url())
    except BaseException as error:
        if not is_failure(error):
            raise
        return error_state(error)
    if landed.loss:
        return Failed(name="Expired", message=landed.loss, data=DqError(landed.loss))
    return Completed(
        name="Landed" if landed.dates else "UpToDate", message=str(landed), data=landed
    )
