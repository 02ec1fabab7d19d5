"""What the report reads from quarantine: counts and places, and never a cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from dq.core.partition import Partition
from dq.lake.quarantine import ATTEMPT, DATE, FILE, OPEN, REASONS, ROW, RULES, Quarantine
from dq.pipeline.rows.split import UNPARSED
from dq.report.days import Entry

MOST_PLACES = 5  # For each date.


@dataclass(frozen=True)
class Backlog:
    rows: int
    dates: int
    reasons: list[dict[str, Any]]  # A row counts under each of its reasons.


def backlog_of(quarantine: Quarantine) -> Backlog:
    by_reason = quarantine.backlog().group_by("reason")
    reasons = by_reason.agg(pl.col("rows").sum(), dates=pl.n_unique("dt"), oldest=pl.min("dt"))
    reasons = reasons.sort("rows", "reason", descending=[True, False])
    totals = quarantine.scan().filter(OPEN).select(pl.len(), pl.n_unique(DATE))
    rows, dates = totals.collect(engine="streaming").row(0)
    return Backlog(rows, dates, reasons.to_dicts())


def unparsed_of(quarantine: Quarantine, entries: Sequence[Entry]) -> dict[Partition, list[str]]:
    """Where each date's first unparsed records are, and what is wrong with them."""
    attempts = {each.partition: each.latest.number for each in entries if UNPARSED in each.faults}
    if not attempts:
        return {}
    # Only the reasons of unparsed records are read: those of other rows quote their values.
    place = pl.format("record {} of {}: {}", ROW, FILE, pl.col(REASONS).list.first())
    firsts = (
        quarantine.scan(min(attempts).date, max(attempts).date)
        .filter(pl.col(RULES).list.contains(UNPARSED))
        .group_by(DATE, ATTEMPT)
        .agg(place.sort_by(FILE, ROW).head(MOST_PLACES).alias("places"))
        .collect(engine="streaming")
    )
    found = {(partition_id, number): places for partition_id, number, places in firsts.rows()}
    return {
        at: found.get((at.id, number)) or found.get((at.id, quarantine.stored_as(at, number)), [])
        for at, number in attempts.items()
    }
