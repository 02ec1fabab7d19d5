"""`dq rebuild`."""

from collections.abc import Callable

from dq.config import Dataset
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.summaries import summarise
from dq.operations.renewal import Renewal, renew
from dq.pipeline.undo import rebuild as rebuilding
from dq.pipeline.undo.rebuild import Rebuilt
from dq.pipeline.undo.resumption import abandon, resume, settle


def rebuild(
    dataset: Dataset,
    by: str,
    reason: str = "",
    dry_run: bool = False,
    on_attempt: Callable[[Attempt], None] = lambda attempt: None,
    drop_missing: bool = False,
    on_renewal: Callable[[Renewal], None] = lambda renewal: None,
) -> Rebuilt:
    lake = Lake(dataset)
    if not dry_run:
        abandon(lake, [claim for claim in settle(lake) if claim.trigger == "rebuild"])
        resume(lake)
    found = rebuilding.rebuild(lake, by, reason, dry_run, on_attempt, drop_missing)
    if not dry_run:
        summarise(lake)
    if not (dry_run or found.refused):  # Each partition has seen only those before it.
        on_renewal(renew(dataset))
    return found
