"""`dq retract`."""

from datetime import date

from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.books import keep_books
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.learning import learn_date
from dq.pipeline.undo import retraction


def retract(dataset: Dataset, day: date, by: str, reason: str, dry_run: bool = False) -> Attempt:
    lake = Lake(dataset)
    if not reason.strip():
        raise BadRequest("the reason is empty; say why")
    if not (lake.ledger.attempts(day) or lake.curated.files_of(day) or files_of(dataset, day)):
        raise BadRequest(f"{dataset.name} has nothing for {day}; see `dq status {dataset.name}`")
    if dry_run:
        return retraction.rehearse(lake, day, by, reason)
    learn_date(dataset, day)
    attempt = retraction.retract(lake, day, by, reason)
    keep_books(lake)
    return attempt
