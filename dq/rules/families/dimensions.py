"""The table's shape."""

import polars as pl

from dq.rules.aggregates import RowCount, ratio
from dq.rules.context import Data
from dq.rules.fields import MissingColumn
from dq.rules.measure import ALL, Measure, Metric, dataset_metric, known
from dq.rules.registry import NUMBER, rule_type
from dq.sql import patterns


@rule_type("RowCount > 1000", NUMBER, metrics=["RowCount"], where=True, analyzer=True)
def row_count(data: Data) -> Measure:
    """The number of rows."""
    return Measure([Metric(dataset_metric("RowCount"), float, [RowCount()])])


@rule_type("ColumnCount = 12", NUMBER, metrics=["ColumnCount"], analyzer=True)
def column_count(data: Data) -> Measure:
    """The number of top-level columns."""
    return Measure([known(dataset_metric("ColumnCount"), len(data.primary.schema))])


@rule_type('ColumnExists "email"')
def column_exists(data: Data, column: str) -> Measure:
    """The column is present, in any letter case."""
    try:
        data.field(column)
    except MissingColumn as missing:
        return Measure([], known("ColumnExists", 0), ALL, failure=str(missing))
    failure = f"No row has the object that {column} would be a field of"
    return Measure([], known("ColumnExists", int(data.primary.has(column))), ALL, failure=failure)


@rule_type(
    'ColumnNamesMatchPattern "[a-z_]+"', metrics=["ColumnNamesPatternMatchRatio"], where=True
)
def column_names_match_pattern(data: Data, regex: str) -> Measure:
    """The whole of every column's name matches. A `where` has no effect."""
    names = data.primary.schema.names()
    matches = (
        pl.Series(names, dtype=pl.String).to_frame().select(patterns.full_match(pl.first(), regex))
    )
    strays = [name for name, fits in zip(names, matches.to_series(), strict=True) if not fits]
    name = dataset_metric("ColumnNamesPatternMatchRatio")
    metric = known(name, ratio(len(names) - len(strays), len(names)), regex)
    return Measure([metric], expects=ALL, failure=f"These names do not match: {', '.join(strays)}")
