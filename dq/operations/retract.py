"""`dq retract`."""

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
    if not (
        lake.ledger.attempts(partition)
        or lake.curated.files_of(partition)
        or files_of(dataset, partition)
    ):
        raise BadRequest(
            f"{dataset.name} has nothing for {partition}; see `dq status {dataset.name}`"
        )
    if dry_run:
        return retraction.rehearse(lake, partition, by, reason)
    learn_date(dataset, partition)
    attempt = retraction.retract(lake, partition, by, reason)
    summarise(lake)
    return attempt
