"""The report of a project: a section for each dataset."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

import polars as pl

from dq.config import Dataset, Project
from dq.engine import reveals_values
from dq.lake import Lake
from dq.lake.history import History
from dq.lake.quarantine import OPEN
from dq.notify.wording import next_steps
from dq.pipeline.raw.due import awaiting
from dq.report import bands, calendar, figures, page, trends
from dq.report.days import PUBLISHED, Day, days_of, details_of, reasons_of
from dq.report.wording import counted

MOST_REASONS = 8


@dataclass(frozen=True)
class Backlog:
    rows: int
    dates: int
    reasons: list[dict[str, Any]]  # A row counts under each of its reasons.


def html(project: Project, dataset_name: str | None, values: bool) -> str:
    sections = [_section(dataset, values) for dataset in project.chosen(dataset_name)]
    title = dataset_name or os.path.basename(project.folder)
    return page.render("project.html", title=title, sections=sections, values=values)


def _section(dataset: Dataset, values: bool) -> dict[str, Any]:
    lake = Lake(dataset)
    ledger = lake.ledger.by_date()
    is_awaited = awaiting(dataset, (), ledger)
    days = [day for day in days_of(ledger) if day.outcome != "missing" or is_awaited(day.date)]
    if not days:
        return {"name": dataset.name, "days": [], "unpublished": [], "data": None}

    measured = bands.values_of(days)
    shown = {name: v for name, v in measured.items() if values or not reveals_values(name)}
    readings = bands.readings_of(
        shown, History(dataset, lake.ledger.published).series(), dataset.anomaly_mode
    )
    states = Counter(day.state for day in days)
    unpublished = [day for day in reversed(days) if day.outcome != PUBLISHED]
    drawn = {
        "scores": trends.scores(days, dataset.gate.min_score),
        "rows": trends.rows(days),
        "columns": trends.column_scores(days),
        "reasons": _reasons(days),
    }
    years = {
        f"year-{index}": year for index, year in enumerate(calendar.calendars(days, is_awaited))
    }
    return {
        "name": dataset.name,
        "days": days,
        "read": sum(day.latest.rows.read for day in days),
        "quarantined": sum(day.latest.rows.quarantined for day in days),
        "legend": [(s, *look, states[s]) for s, look in calendar.STATES.items() if states[s]],
        "years": list(years),
        "unpublished": [(day, next_steps(day.latest)) for day in unpublished],
        "backlog": _backlog(lake),
        "metrics": [(name, sum(r.flagged for r in each)) for name, each in readings.items()],
        "withheld": len(measured) - len(shown),
        "left_out": len(shown) - len(readings),
        "data": {
            "figures": drawn | years,
            "metrics": list(map(trends.metric, readings.values())),
            **details_of(days),
        },
    }


def _reasons(days: list[Day]) -> figures.Figure | None:
    bars = [
        figures.Bar(why, rows, f"{counted(rows, 'row')}, {counted(dates, 'date')}", figures.AMBER)
        for why, rows, dates in reasons_of(days)[:MOST_REASONS]
    ]
    return figures.ranked_bars(bars)


def _backlog(lake: Lake) -> Backlog:
    by_reason = lake.quarantine.backlog().group_by("reason")
    reasons = by_reason.agg(pl.col("rows").sum(), dates=pl.n_unique("dt"), oldest=pl.min("dt"))
    reasons = reasons.sort("rows", "reason", descending=[True, False])
    totals = lake.quarantine.scan().filter(OPEN).select(pl.len(), pl.n_unique("_dq_date"))
    rows, dates = totals.collect(engine="streaming").row(0)
    return Backlog(rows, dates, reasons.to_dicts())
