"""Which of a change record's columns are the row's."""

from dataclasses import replace

import polars as pl

from dq.config import Dataset
from dq.core.source import Source
from dq.ingest.changes import BEFORE, OP, POSITION, TABLE


def keeps_table(dataset: Dataset) -> bool:
    """To name that column is to say that the feed is meant to have several tables."""
    return TABLE in (*dataset.key, *dataset.columns)


def without_origin(dataset: Dataset, source: Source) -> Source:
    """The row, and what the MERGE needs."""
    return _without(dataset, source, BEFORE, *([] if keeps_table(dataset) else [TABLE]))


def row_of(dataset: Dataset, source: Source) -> Source:
    """What `select`, rules and the schema see."""
    return _without(dataset, without_origin(dataset, source), OP, POSITION)


def _without(dataset: Dataset, source: Source, *names: str) -> Source:
    if not dataset.changes:
        return source
    schema = pl.Schema({name: t for name, t in source.schema.items() if name not in names})
    return replace(source, schema=schema, partial=source.partial.difference(names))
