"""Columns whose values stand in folder names such as `dt=2026-06-26`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote

import polars as pl

from dq.core.errors import ConfigError
from dq.ingest import inference
from dq.ingest.options import folded
from dq.ingest.raw import Piece, RawTable, Records, Style, Wanted, frame_of
from dq.ingest.values.convert import from_text
from dq.ingest.values.notation import Notation
from dq.ingest.values.survey import survey
from dq.storage import FileInfo

# By partition column: the value to keep as it is spelled in folder names, several, or a test.
Partitions = Mapping[str, str | Collection[str] | Callable[[str], bool]]
_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class WithConstants:
    piece: Piece
    constants: Sequence[pl.Series]  # One value each.

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        mine = {constant.name: constant for constant in self.constants}
        for records in self.piece.read({n: t for n, t in wanted.items() if n not in mine}):
            height = records.frame.height
            added = [value.new_from_index(0, height) for n, value in mine.items() if n in wanted]
            yield replace(records, frame=frame_of([*records.frame, *added], height))


def check_partitions(url: str, partitions: Partitions, known: Collection[str]) -> None:
    if unknown := [name for name in partitions if name not in known]:
        raise ConfigError(f'{url}: it is not partitioned by "{unknown[0]}"')


def passes(values: Mapping[str, str | None], partitions: Partitions) -> bool:
    def allows(name: str) -> bool:
        value, test = values.get(name), partitions[name]
        if value is None:
            return False
        if callable(test):
            return test(value)
        return value == test if isinstance(test, str) else value in test

    return all(map(allows, partitions))


def with_folder_columns(
    root: str,
    files: Sequence[FileInfo],
    partitions: Partitions,
    open_tables: Callable[[Sequence[FileInfo]], list[RawTable]],
) -> tuple[list[FileInfo], list[RawTable]]:
    """The files that pass, opened. Typed files gain the partition columns that they lack."""
    values = [_folder_values(file.url[len(root) :]) for file in files]
    names = dict.fromkeys(name for found in values for name in found)
    check_partitions(root, partitions, names)
    columns = [
        _typed(pl.Series([found.get(n) for found in values], dtype=pl.String)).alias(n)
        for n in names
    ]
    kept = [number for number, found in enumerate(values) if passes(found, partitions)]
    tables = []
    # With no file left, the first still says what the columns are.
    numbers = {files[n].url: n for n in kept or [0]}
    for table in open_tables([files[n] for n in numbers.values()]):
        number = numbers[table.url]
        own = set(map(folded, table.schema))
        constants = [c.slice(number, 1) for c in columns if folded(c.name) not in own]
        if constants and table.style is Style.TYPED:
            schema = {**table.schema, **{constant.name: constant.dtype for constant in constants}}
            pieces = [WithConstants(piece, constants) for piece in table.pieces]
            table = replace(table, schema=schema, pieces=pieces)
        tables.append(table if kept else replace(table, pieces=[]))
    return [files[number] for number in kept], tables


def _folder_values(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(name): None if value == _NULL else unquote(value) for name, _, value in pairs}


def _typed(text: pl.Series) -> pl.Series:
    notations = {Style.CSV: Notation()}
    dtype = inference.inferred(
        inference.pooled({Style.CSV: survey(text, None, Notation())}, notations)
    )
    if dtype not in (pl.Int64, pl.Date, pl.Boolean):
        return text
    done = from_text(text, dtype, Notation())
    return done.values if done.unusual is None and done.values.count() == text.count() else text
