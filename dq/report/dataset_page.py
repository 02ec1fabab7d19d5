"""One dataset's part of the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from markupsafe import Markup

from dq.config import Dataset
from dq.core.partition import Partition
from dq.engine import reveals_values
from dq.lake import Lake
from dq.lake.ledger.attempts import published_in
from dq.lake.ledger.counted import counting
from dq.lake.ledger.history import History
from dq.operations.standing import Standing, holds_until, standing
from dq.pipeline.raw.deadlines import awaiting
from dq.report import bands, squares, trends
from dq.report.column_scores import columns_of
from dq.report.days import PUBLISHED, RETRACTED, Day, days_of, reasons_of
from dq.report.page import Pages
from dq.report.panel import details_of, steps_of
from dq.report.quarantine_counts import backlog_of, unparsed_of

MOST_COLUMNS, RECENT_DATES = 12, 14


@dataclass(frozen=True)
class DatasetSection:
    """Its cards are rendered at once, so that only one dataset's ledger is ever in memory."""

    standing: Standing
    holds_until: datetime = datetime.min.replace(tzinfo=UTC)  # If only time passes.
    first: date | None = None
    recent: Sequence[Day] = ()
    cards: Markup = Markup()

    @property
    def name(self) -> str:
        return self.standing.dataset

    @property
    def has_moved_on(self) -> bool:
        """Whether a date is published that is later than all those in trouble."""
        newest, troubled = self.standing.newest, self.standing.open
        is_broken = self.standing.state == "broken"
        return bool(newest and troubled and troubled[-1].partition < newest and not is_broken)


def section_of(dataset: Dataset, pages: Pages, values: bool, most_bands: int) -> DatasetSection:
    lake = Lake(dataset)
    until = holds_until(dataset, lake.ledger.by_partition(), datetime.now(UTC))
    now = standing(dataset, lake.ledger)
    ledger = counting(dataset, lake.ledger)
    troubled = {attempt.partition for attempt in now.open}
    is_awaited = awaiting(dataset, (), lake.ledger)
    days = [
        day
        for day in days_of(ledger, now.open)
        if day.outcome != "missing" or day.partition in troubled or is_awaited(day.partition)
    ]
    if not days:
        return DatasetSection(now, until)

    kept = [day for day in days if day.outcome != RETRACTED]  # Theirs are out of history.
    measured = bands.values_of(kept)
    shown = {name: v for name, v in measured.items() if values or not reveals_values(name)}
    history = History(dataset, published_in(ledger)).series()
    readings = bands.readings_of(shown, history, dataset.anomaly_mode, most_bands)
    columns, dates = columns_of(kept), [day.date for day in kept]
    figures = {"scores": trends.scores(kept, dataset.gate.min_score), "rows": trends.rows(kept)}
    for index, column in enumerate(columns[:MOST_COLUMNS]):
        figures[f"column-{index}"] = trends.column(column.scores, dates)
    cards = {
        "looks": squares.LOOKS,
        "states": Counter(day.state for day in days),
        "published": sum(day.outcome == PUBLISHED for day in days),
        "open_dates": [(d, steps_of(d, dataset.gate)[0][1]) for d in reversed(days) if d.is_open],
        "read": sum(day.latest.rows.read for day in kept),
        "quarantined": sum(day.latest.rows.quarantined for day in kept),
        "metrics": [(name, sum(r.flagged for r in each)) for name, each in readings.items()],
        "shares_bands": most_bands < bands.MOST_BANDS,
        "withheld": len(measured) - len(shown),
        "other_metrics": len(shown) - len(readings),
        "columns": columns[:MOST_COLUMNS],
        "other_columns": columns[MOST_COLUMNS:],
        "reasons": reasons_of(kept),
        "backlog": backlog_of(lake.quarantine),
    }
    data = {
        "figures": figures,
        "metrics": list(map(trends.metric, readings.values())),
        "years": squares.years_of(days, lambda day: is_awaited(Partition.of(day))),
        **details_of(days, unparsed_of(lake.quarantine, days), dataset.gate),
    }
    html = pages.render("dataset.html", name=dataset.name, days=days, data=data, **cards)
    return DatasetSection(now, until, days[0].date, days[-RECENT_DATES:], Markup(html))
