"""The settings in dq.yaml under which each of a dataset's dates reads as all of them did."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import polars as pl

from dq.core.errors import DataFault
from dq.core.partition import Partition
from dq.core.source import Source
from dq.ingest import open_files
from dq.ingest.options import ColumnSpec, ReadOptions, folded
from dq.operations.recommend.change_feeds import ChangeFeed, as_change_records, recognise
from dq.operations.recommend.dated import DatedSource
from dq.operations.recommend.nulls import null_words
from dq.operations.recommend.profile import Profile, profile
from dq.operations.recommend.writer import Recommendation, recommend
from dq.pipeline.admission import is_quarantines_own
from dq.storage import FileInfo

RARE_MISFITS = 0.001  # More than these are values, such as the 16a among seeds, and not junk.
_PATTERNS = {"day": "%d/%m/%Y", "month": "%m/%d/%Y"}


def settings_for(
    files: Mapping[FileInfo, Partition], options: ReadOptions
) -> tuple[dict[str, Any], Recommendation, list[str]]:
    """The settings, the rules, and remarks on the settings."""
    options = as_change_records(list(files), options)
    nulls = dict.fromkeys([*options.csv.null_values, *null_words(list(files), options)])
    options = replace(options, csv=replace(options.csv, null_values=tuple(nulls)), for_lake=True)
    found, changes = _profile(files, options)
    if changed := _respecified(found, options):
        options = replace(options, columns={**options.columns, **changed})
        found, changes = _profile(files, options)
    advice, source = recommend(found, _amounts(found, options)), found.data.source
    columns = {}
    for name in source.schema:
        spec = options.columns.get(name, ColumnSpec())
        spec = replace(spec, type=spec.type or advice.types.get(name))
        if entry := _given(replace(spec, required=False) if name in source.partial else spec):
            columns[name] = entry["type"] if list(entry) == ["type"] else entry
    settings = {
        "raw_format": options.format,
        "csv": _notations(source, files, options) | _given(options.csv),
        "json": _given(options.json),
        "sheet": options.sheet,
        "timezone": options.timezone != "UTC" and options.timezone,
        "partition_column": "dt" in map(folded, source.schema) and "dq_date",
        "columns": columns,
    }
    settings = changes.added_to(settings) if changes else settings
    given = {name: value for name, value in settings.items() if value}
    return given, advice, changes.remarks() if changes else []


def _profile(
    files: Mapping[FileInfo, Partition], options: ReadOptions
) -> tuple[Profile, ChangeFeed | None]:
    partitions = {file.url: at for file, at in files.items()}
    data, changes = recognise(DatedSource(open_files(list(files), options), partitions), options)
    return profile(data), changes


def _respecified(found: Profile, options: ReadOptions) -> dict[str, ColumnSpec]:
    """For the columns that could not be published as they were read."""
    changed = {}
    for column in found.columns:
        if column.name in options.columns:
            continue
        spec = ColumnSpec("string" if column.misfits > RARE_MISFITS * column.total.rows else None)
        if is_quarantines_own(column.name):
            changed[f"raw_{column.name.lstrip('_')}"] = replace(spec, aliases=(column.name,))
        elif spec.type:
            changed[column.name] = spec
    return changed


def _amounts(found: Profile, options: ReadOptions) -> dict[str, pl.DataType]:
    """Decimal types for the columns of money that nobody has declared."""
    declared = {folded(name) for name, spec in options.columns.items() if spec.type}
    return {
        column.name: dtype
        for column in found.columns
        if column.places and folded(column.name) not in declared
        if (dtype := column.places.decimal(column.name))
    }


def _notations(
    source: Source, files: Mapping[FileInfo, Partition], options: ReadOptions
) -> dict[str, str]:
    """What the first date needs to be told, because only later ones show it."""
    learnt = set().union(*source.notations.values())
    with suppress(DataFault):
        earliest = min(files.values())
        first = open_files([file for file in files if files[file] == earliest], options)
        learnt -= set().union(*first.notations.values())
    marks = [mark for mark in ".," if mark in learnt]
    orders = [_PATTERNS[order] for order in _PATTERNS if order in learnt]
    found = {"decimal": marks, "date_format": orders}
    return {name: choices[0] for name, choices in found.items() if len(choices) == 1}


def _given(settings: Any) -> dict[str, Any]:
    """The fields of a dataclass that are not at their defaults."""
    values = {
        f.name: value for f in fields(settings) if (value := getattr(settings, f.name)) != f.default
    }
    return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}
