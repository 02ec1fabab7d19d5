"""`dq retract`."""

from dq import notify
from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.summaries import summarise
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.learning import learn_date
from dq.pipeline.undo import retraction


def retract(
    dataset: Dataset, partition: Partition, by: str, reason: str, dry_run: bool = False
) -> Attempt:
    lake = Lake(dataset)
    if not reason.strip():
        raise BadRequest("the reason is empty; say why")
    known = lake.ledger.attempts(partition) or lake.curated.files_of(partition)
    if not (known or files_of(dataset, partition)):
        hint = f"see `dq status {dataset.name}`"
        raise BadRequest(f"{dataset.name} has nothing for {partition}; {hint}")
    if dry_run:
        return retraction.rehearse(lake, partition, by, reason)
    learn_date(dataset, partition)
    attempt = retraction.retract(lake, partition, by, reason)
    summarise(lake)
    return attempt


def retract_and_tell(
    dataset: Dataset, partition: Partition, by: str, reason: str
) -> tuple[Attempt, list[notify.Delivery]]:
    dataset.project.require_routes(dataset.name)
    notify.enrol(dataset)
    attempt = retract(dataset, partition, by, reason)
    return attempt, notify.deliver(dataset, [attempt])
