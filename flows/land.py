"""`dq land`, as a flow."""

from typing import Any

from prefect import get_run_logger
from prefect.states import Completed, Failed

from dq.core.errors import DqError
from dq.flows.batch import log_deliveries
from dq.flows.definition import flow
from dq.flows.links import run_url
from dq.operations import land as landing


@flow("dq-land", "land {dataset}")
def land(dataset: str, config: str = "dq.yaml") -> Any:
    """Write the topic's new records to raw, for the gate to judge.

    Args:
        dataset: Its name in dq.yaml.
        config: The path of dq.yaml.
    """
    landed = landing.land(config, dataset, log_deliveries, run_url())
    for note in landed.notes:
        get_run_logger().warning("%s", note)
    if landed.loss:
        return Failed(name="Expired", message=landed.loss, data=DqError(landed.loss))
    name = "Landed" if landed.dates else "UpToDate"
    return Completed(name=name, message=str(landed), data=landed)
