"""A reader for each format. All but Parquet's are imported only when a file needs it."""

import importlib

from dq.ingest.names import format_of
from dq.ingest.options import ReadOptions
from dq.ingest.raw import RawTable
from dq.storage import FileInfo

_READERS = {"tsv": "csv", "jsonl": "json"}


def open_file(file: FileInfo, options: ReadOptions, room: int) -> RawTable:
    """`room` is how many bytes of text the reader may parse at once and keep."""
    name = options.format or format_of(file.url)
    reader = importlib.import_module(f"{__name__}.{_READERS.get(name, name)}")
    return reader.open_table(file, options, room)
