"""Finds the words that a set of CSV files writes for a missing value."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from dq.ingest import column_names, open_files
from dq.ingest.files.suffixes import named_format
from dq.ingest.options import ColumnSpec, ReadOptions, folded
from dq.storage import FileInfo

USUAL = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "nan", "\\N", "-"]
NUMBER_OR_DATE = r"^([-+]?[\d.,]+|\d{4}-\d\d-\d\d.*|)$"
SAMPLED_BATCHES = 31


def null_words(files: Sequence[FileInfo], options: ReadOptions) -> list[str]:
    """The usual words that stand among numbers or dates, where they cannot be meant as text."""
    files = [f for f in files if (options.format or named_format(f.url)) in ("csv", "tsv")]
    if not files:
        return []
    names = {folded(n): n for file in files[:SAMPLED_BATCHES] for n in column_names(file, options)}
    as_text = replace(options, columns=dict.fromkeys(names.values(), ColumnSpec("string")))
    shards = open_files(files[:SAMPLED_BATCHES], as_text).shards
    found: set[str] = set()
    for batch in islice((batch for shard in shards for batch in shard.read()), SAMPLED_BATCHES):
        for column in batch.rows.iter_columns():
            found.update(words_among_numbers(column.alias("text").drop_nulls()))
    return [word for word in USUAL if word in found]


def words_among_numbers(text: pl.Series) -> list[str]:
    usual = text.is_in(USUAL)
    others = text.filter(~usual & (text != ""))
    if others.is_empty() or others.str.contains(NUMBER_OR_DATE).sum() < 0.99 * len(others):
        return []
    return text.filter(usual).unique().to_list()
