"""Takes erased records' values out of the ledger, where a minimum or a histogram can hold one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

import polars as pl

from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.ingest.values.render import rendered
from dq.lake import Lake
from dq.pipeline.erasure.matcher import Erased

A_VALUE = re.compile(
    r"(Column\..*\.(Minimum|Maximum|Mean|Sum|Median)|.*CustomSQL)\b", re.IGNORECASE
)


def forget(lake: Lake, partition: str, rows: pl.DataFrame) -> None:
    """Of a date, the histograms of values, and the metrics that equal a cell of these rows."""
    cells = pl.concat(rendered(v).cast(pl.Float64, strict=False).alias("") for v in rows)
    numbers = set(cells.drop_nulls())
    for attempt in lake.ledger.attempts(Partition(partition)):
        gone = {n for n, value in attempt.metrics.items() if value in numbers and A_VALUE.match(n)}
        gone |= {
            name
            for name, histogram in attempt.distributions.items()
            if histogram.get("DataType") != "NUMERIC" or numbers.intersection(histogram["BinEdges"])
        }
        _save_without(lake, attempt, gone)


def forget_matched(lake: Lake, erased: Erased) -> None:
    """A matched column's own statistics, also of rows that had left the lake before."""
    attempts = [attempt for dated in lake.ledger.by_partition().values() for attempt in dated]
    for column in {name for names in erased.names for name in names.columns}:
        own = re.compile(rf"Column\.{re.escape(column)}\.(Min|Max|Median|Distribution)", re.I)
        found = [
            (at, name, str(value).removesuffix(".0"))
            for at, attempt in enumerate(attempts)
            for name, values in _values_of(attempt)
            if own.match(name)
            for value in values
        ]
        texts = pl.DataFrame({column: [text for *_, text in found]}, {column: pl.String})
        gone = defaultdict(set)
        for at, name, _ in compress(found, erased.among(texts)):
            gone[at].add(name)
        for at, names in gone.items():
            attempts[at] = _save_without(lake, attempts[at], names)


def _values_of(attempt: Attempt) -> Iterator[tuple[str, Sequence[object]]]:
    yield from ((name, [value]) for name, value in attempt.metrics.items())
    yield from ((name, found["BinEdges"]) for name, found in attempt.distributions.items())


def _save_without(lake: Lake, attempt: Attempt, gone: set[str]) -> Attempt:
    if gone and attempt.state != "claimed":
        attempt = attempt.but(
            metrics={name: value for name, value in attempt.metrics.items() if name not in gone},
            distributions={n: found for n, found in attempt.distributions.items() if n not in gone},
            observations=[
                each
                for each in attempt.observations
                if each["MetricBasedObservation"]["StatisticId"] not in gone
            ],
        )
        lake.ledger.amend(attempt)
    return attempt
