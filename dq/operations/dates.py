"""Which dates a request to reprocess means."""

from datetime import date

from dq.config import Dataset
from dq.errors import BadRequest
from dq.ingest.discovery import files_by_date, files_of
from dq.lake.ledger import Ledger, last_done
from dq.pipeline.delivery import about_lost, lost_files


def to_reprocess(
    dataset: Dataset, first: date, last: date | None, drop_missing: bool
) -> list[date]:
    if last and last < first:
        raise BadRequest(f"--to {last} is before {first}; swap them")
    if last:
        days = list(files_by_date(dataset, first, last))
    else:
        known = files_of(dataset, first) or Ledger(dataset).attempts(first)
        days = [first] if known or dataset.deadline is not None else []
    if not days:
        dates = f"{first} to {last}" if last else first
        raise BadRequest(f"{dataset.place_of('raw')}: no file matches {dataset.raw} for {dates}")
    if not drop_missing:
        require_whole(dataset, days)
    return days


def require_whole(dataset: Dataset, days: list[date]) -> None:
    ledger = Ledger(dataset)
    for day in days:
        published = last_done(ledger.attempts(day), "published")
        if published and (lost := lost_files(dataset, files_of(dataset, day), published)):
            raise BadRequest(f"{dataset.name} {day}: {about_lost(published, lost)}")
