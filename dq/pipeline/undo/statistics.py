"""Takes erased records' values out of the ledger, where a minimum or a histogram can hold one."""

import re
from datetime import date

import polars as pl

from dq.core.records import Attempt
from dq.ingest.values.render import rendered
from dq.lake import Lake

A_VALUE = re.compile(
    r"(Column\..*\.(Minimum|Maximum|Mean|Sum|Median)|.*CustomSQL)\b", re.IGNORECASE
)


def forget(lake: Lake, day: str, rows: pl.DataFrame) -> None:
    """Of a date, the histograms of values, and the metrics that equal a cell of these rows."""
    cells = pl.concat(rendered(v).cast(pl.Float64, strict=False).alias("") for v in rows)
    numbers = set(cells.drop_nulls())
    for attempt in lake.ledger.attempts(date.fromisoformat(day)):
        if attempt.state == "done" and (left := _without(attempt, numbers)) != attempt:
            lake.ledger.save(left)


def _without(attempt: Attempt, numbers: set[float]) -> Attempt:
    gone = {n for n, value in attempt.metrics.items() if value in numbers and A_VALUE.match(n)}
    gone |= {
        name
        for name, histogram in attempt.distributions.items()
        if histogram.get("DataType") != "NUMERIC" or numbers.intersection(histogram["BinEdges"])
    }
    return attempt.but(
        metrics={name: value for name, value in attempt.metrics.items() if name not in gone},
        distributions={n: found for n, found in attempt.distributions.items() if n not in gone},
        observations=[
            each
            for each in attempt.observations
            if each["MetricBasedObservation"]["StatisticId"] not in gone
        ],
    )
