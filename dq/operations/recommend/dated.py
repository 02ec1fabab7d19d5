"""Data to learn from, and the partition that each of its rows belongs to."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date

import polars as pl

from dq import storage
from dq.config import Dataset, load
from dq.core.errors import ConfigError, did_you_mean
from dq.core.partition import Partition
from dq.core.source import Batch, Source, settled
from dq.ingest import open_data, open_files
from dq.ingest.options import ReadOptions
from dq.operations.recommend.layout import date_columns, date_in, dated_part
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.rows.deletes import as_rules_see
from dq.pipeline.rows.selected import read_through

Dated = tuple[Partition | None, Batch]


@dataclass(frozen=True)
class DateRange:
    first: date | None = None
    last: date | None = None

    def __contains__(self, day: date | None) -> bool:
        if day is None:
            return self == DateRange()
        return (self.first or day) <= day <= (self.last or day)


@dataclass(frozen=True)
class DatedSource:
    source: Source
    partitions: Mapping[str, Partition] = field(default_factory=dict)  # By file.
    by: str | None = None  # Or the column that holds the date.
    span: DateRange = DateRange()
    ignored: frozenset[str] = frozenset()  # Columns that only repeat a partition's date.
    has_versions: bool = False  # Whether its rows are change records, and so repeat their key.

    def batches(self, names: Collection[str] | None = None) -> Iterator[Dated]:
        wanted = [*{*names, self.by}] if names and self.by else names
        for batch in (batch for shard in self.source.shards for batch in shard.read(wanted)):
            own = self.partitions.get(batch.file)
            parts = by_date(batch, self.by) if self.by else [(own, batch)]
            yield from ((at, part) for at, part in parts if (at.date if at else None) in self.span)

    def on(self, source: Source) -> "DatedSource":
        return replace(self, source=source)


def by_date(batch: Batch, name: str) -> list[Dated]:
    """Rows without a date belong to none, and are left out."""
    days = batch.rows.get_column(name).alias("day")
    if days.dtype.is_temporal():
        days = days.dt.date()
    else:
        spelled = days.cast(pl.String).str.replace_all("-", "").str.head(8)
        days = spelled.str.to_date("%Y%m%d", strict=False)
    index = days.to_frame().with_row_index().drop_nulls()
    parts: list[Dated] = []
    for (day,), chosen in index.partition_by("day", as_dict=True).items():
        misfits = None if batch.misfits is None else batch.misfits.join(chosen, "index", "semi")
        rows, rejects = batch.rows[chosen["index"]], None if parts else batch.rejects
        parts.append((Partition.of(day), Batch(rows, batch.file, misfits=misfits, rejects=rejects)))
    return parts


def of_name(
    data: str, config_path: str, options: ReadOptions, span: DateRange, by: str | None
) -> DatedSource:
    """A dataset of the project, unless it names a file, a folder or a table."""
    if "/" not in data and not storage.at(data).stat(data) and os.path.exists(config_path):
        project = load(config_path)
        if data in project.datasets or not (os.path.isdir(data) or "*" in data):
            if by or options != ReadOptions():
                raise ConfigError(f"{config_path} says how to read {data}; drop those options")
            return of_dataset(project.dataset(data), span)
    return of_path(data, options, span, by)


def of_dataset(dataset: Dataset, span: DateRange) -> DatedSource:
    found = files_by_partition(dataset, span.first, span.last)
    if not found:
        raise ConfigError(f"{dataset.place_of('raw')}: no raw files for these dates")
    dates = {file: at for at, files in found.items() for file in files}
    source = open_files(list(dates), dataset.read_options())
    if dataset.select or dataset.delete_condition:
        source = as_rules_see(dataset, settled(source, read_through))
    partitions = {file.url: at for file, at in dates.items()}
    return DatedSource(source, partitions, has_versions=bool(dataset.changes))


def of_path(
    path: str,
    options: ReadOptions | None = None,
    span: DateRange | None = None,
    by: str | None = None,
) -> DatedSource:
    """A file, folder or table, divided by the column `by`, or else by the dates in its paths."""
    span = span or DateRange()
    if column := None if by else date_partition(path):
        source = open_data(path, options, {column: lambda value: date_in(value) in span})
        return DatedSource(source, by=column, ignored=frozenset([column]))
    source = open_data(path, options)
    if by:
        if by not in source.schema or source.schema[by].is_nested() or source.schema[by] == pl.Time:
            hint = did_you_mean(by, set(source.schema) - {by}) or "see `dq profile`"
            raise ConfigError(f'{path}: --by needs a column of dates, and "{by}" is none; {hint}')
        return DatedSource(source, by=by, span=span)
    urls = [file.url for file in source.files]
    days = [day for part in dated_part(urls) if (day := date_in(part))]
    if urls and len(days) == len(urls):
        dates = dict(zip(urls, map(Partition.of, days), strict=True))
        return DatedSource(source, dates, span=span, ignored=date_columns(urls[0]))
    if span != DateRange():
        raise ConfigError(f"{path}: --from and --to need --by, or a date in every file's path")
    return DatedSource(source)


def date_partition(url: str) -> str | None:
    """The column of the top folders, if they are named like `dt=2026-06-26`."""
    folders = [name.partition("=") for name in storage.at(url).children(url) if "=" in name]
    names = {name for name, _, _ in folders}
    is_delta = storage.at(url).children(storage.join(url, "_delta_log"))
    return names.pop() if is_delta and len(names) == 1 and date_in(folders[0][2]) else None
