"""`dq retract`."""

from dq import notify
from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.ledger import erasures
from dq.lake.summaries import summarise
from dq.operations.naming import named
from dq.operations.renewal import Renewal, renew
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.learning import learn_date
from dq.pipeline.undo import retraction
from dq.pipeline.undo.resumption import resume


def retract(
    dataset: Dataset, partition: Partition, by: str, reason: str, dry_run: bool = False
) -> Attempt:
    *_, attempt = retract_all(dataset, partition, by, reason, dry_run=dry_run)
    if not dry_run:
        renew(dataset)
    return attempt


def retract_all(
    dataset: Dataset,
    given: Partition,
    by: str,
    reason: str,
    file: str | None = None,
    dry_run: bool = False,
) -> list[Attempt]:
    """Oldest first, so that no row falls back to one that is about to leave."""
    lake = Lake(dataset)
    if not reason.strip():
        raise BadRequest("the reason is empty; say why")
    if not dry_run and erasures.renaming(dataset):  # Until it ends, a file has two ids.
        resume(lake)
    partitions = named(dataset, given, file, lake.ledger)
    if given.unit == "day" and not file:  # The ledger may have lost some.
        stored = {at for at in lake.curated.table.partitions() if at.whole == given}
        is_idle = stored and not lake.ledger.attempts(given)
        partitions = sorted(stored | set(partitions) - ({given} if is_idle else set()))
    for at in partitions:
        known = lake.ledger.attempts(at) or lake.curated.files_of(at)
        if not (known or files_of(dataset, at, lake.ledger)):
            raise BadRequest(f"{dataset.name} has nothing for {at}; see `dq status {dataset.name}`")
    if dry_run:
        return [retraction.rehearse(lake, at, by, reason) for at in partitions]
    attempts = []
    for at in partitions:
        learn_date(dataset, at, lake.ledger)
        attempts.append(retraction.retract(lake, at, by, reason))
    summarise(lake)
    return attempts


def retract_and_tell(
    dataset: Dataset, given: Partition, by: str, reason: str, file: str | None = None
) -> tuple[list[Attempt], list[notify.Delivery], Renewal]:
    dataset.project.require_routes(dataset.name)
    notify.enrol(dataset)
    attempts = retract_all(dataset, given, by, reason, file)
    return attempts, notify.deliver(dataset, attempts), renew(dataset)
