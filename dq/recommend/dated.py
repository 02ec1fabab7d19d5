"""Data to learn from, and the date that each of its files belongs to."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

from dq.errors import ConfigError
from dq.ingest import open_data, open_files
from dq.ingest.discovery import files_by_date
from dq.ingest.options import ReadOptions
from dq.recommend.layout import date_columns, date_in, dated_part
from dq.source import Batch, Source

if TYPE_CHECKING:
    from dq.config import Dataset


@dataclass(frozen=True)
class DatedSource:
    source: Source
    # By file. Empty if the data is not divided by date; otherwise other files are left out.
    dates: Mapping[str, date]
    # Columns that only repeat the date in a folder's name.
    ignored: frozenset[str] = frozenset()

    def batches(
        self, columns: Collection[str] | None = None
    ) -> Iterator[tuple[date | None, Batch]]:
        for shard in self.source.shards:
            for batch in shard.read(columns):
                if not self.dates or batch.file in self.dates:
                    yield self.dates.get(batch.file), batch

    def on(self, source: Source) -> "DatedSource":
        return replace(self, source=source)


def of_dataset(
    dataset: "Dataset", first: date | None = None, last: date | None = None
) -> DatedSource:
    by_date = files_by_date(dataset, first, last)
    if not by_date:
        raise ConfigError(f"{dataset.place_of('raw')}: no raw files for these dates")
    files = [file for found in by_date.values() for file in found]
    dates = {file.url: day for day, found in by_date.items() for file in found}
    source = open_files(files, dataset.read_options())
    return DatedSource(source, dates)


def of_path(
    path: str, options: ReadOptions | None, first: date | None = None, last: date | None = None
) -> DatedSource:
    """A file, a folder or a table, divided by date if the path of every file holds one."""
    source = open_data(path, options)
    urls = [file.url for file in source.files]
    found = {
        url: day for url, part in zip(urls, dated_part(urls), strict=True) if (day := date_in(part))
    }
    if not found or len(found) < len(urls):
        if first or last:
            raise ConfigError(f"{path}: --from and --to need a date in the path of every file")
        return DatedSource(source, {})
    dates = {url: day for url, day in found.items() if (first or day) <= day <= (last or day)}
    if not dates:
        raise ConfigError(f"{path}: no files for these dates")
    return DatedSource(source, dates, date_columns(urls[0]))
