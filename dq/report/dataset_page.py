"""One dataset's part of the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from markupsafe import Markup

from dq.config import Dataset
from dq.engine import reveals_values
from dq.lake import Lake
from dq.lake.ledger.attempts import published_in
from dq.lake.ledger.counted import counting
from dq.lake.ledger.history import History
from dq.notify.wording import noun_of
from dq.operations.standing import Standing, holds_until, standing
from dq.pipeline.raw.deadlines import awaiting
from dq.report import bands, squares, trends
from dq.report.column_scores import columns_of
from dq.report.days import PUBLISHED, RETRACTED, SKIPPED, Day, days_of, reasons_of
from dq.report.page import Pages
from dq.report.panel import details_of, steps_of, tally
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
    lake, began = Lake(dataset), datetime.now(UTC)
    now = standing(dataset, lake.ledger)
    until = began if now.state == "broken" else holds_until(dataset, lake.ledger, began)
    is_awaited = awaiting(dataset, (), lake.ledger)
    ledger = {
        at: attempts
        for at, attempts in counting(dataset, lake.ledger).items()
        if attempts[-1].outcome != "missing" or is_awaited(at)
    }
    if not (days := days_of(ledger, now.open)):
        return DatasetSection(now, until)

    entries = [entry for day in days for entry in day.entries]
    kept = [
        e for e in entries if e.outcome not in (RETRACTED, SKIPPED)
    ]  # Those are not in history.
    measured = bands.values_of(kept)
    shown = {name: v for name, v in measured.items() if values or not reveals_values(name)}
    history = History(dataset, published_in(ledger)).series()
    readings = bands.readings_of(shown, history, dataset.anomaly_mode, most_bands)
    columns = columns_of(kept)
    figures = {"scores": trends.scores(kept, dataset.gate.min_score), "rows": trends.rows(kept)}
    for index, column in enumerate(columns[:MOST_COLUMNS]):
        figures[f"column-{index}"] = trends.column(column.scores, kept)
    cards = {
        "looks": squares.LOOKS,
        "states": Counter(day.state for day in days),
        "entries": entries,
        "noun": noun_of(entry.partition for entry in entries),
        "published": sum(entry.outcome == PUBLISHED for entry in entries),
        "open_dates": [
            (day, tally(day), steps_of(day.open[0], dataset.gate)[0][1])
            for day in reversed(days)
            if day.open
        ],
        "read": sum(entry.latest.rows.read for entry in kept),
        "quarantined": sum(entry.latest.rows.quarantined for entry in kept),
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
        "metrics": [trends.metric(each, kept) for each in readings.values()],
        "years": squares.years_of(
            days, lambda day: any(map(is_awaited, dataset.expected_on(day)[-1:]))
        ),
        **details_of(days, unparsed_of(lake.quarantine, entries), dataset.gate),
    }
    html = pages.render("dataset.html", name=dataset.name, days=days, data=data, **cards)
    return DatasetSection(now, until, days[0].date, days[-RECENT_DATES:], Markup(html))
