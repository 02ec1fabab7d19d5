"""Columns whose values stand in folder names such as `dt=2026-06-26`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

import polars as pl

from dq.core.errors import ConfigError
from dq.ingest import inference
from dq.ingest.options import ReadOptions, folded
from dq.ingest.raw import VALUE, Piece, RawTable, Records, Style, changed
from dq.ingest.values.convert import from_text
from dq.ingest.values.notation import Notation
from dq.ingest.values.survey import survey
from dq.storage import FileInfo

# By partition column: the value to keep as it is spelled in folder names, several, or a test.
Partitions = Mapping[str, str | Collection[str] | Callable[[str], bool]]
_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_constants(pieces: Sequence[Piece], constants: Sequence[pl.Series]) -> list[Piece]:
    """`constants` have one value each."""
    return changed(pieces, partial(_widened, constants))


def _widened(constants: Sequence[pl.Series], records: Records) -> Records:
    return records.with_columns(each.new_from_index(0, records.frame.height) for each in constants)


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
    options: ReadOptions,
    open_tables: Callable[[Sequence[FileInfo]], list[RawTable]],
) -> tuple[list[FileInfo], list[RawTable]]:
    """The files that pass, opened. Each gains the partition columns that it lacks."""
    values = [_folder_values(file.url[len(root) :]) for file in files]
    names = dict.fromkeys(name for found in values for name in found)
    check_partitions(root, partitions, names)
    if not names:
        return list(files), open_tables(files)
    known, spellings = options.known_names(), options.spellings()
    texts = [
        pl.Series([found.get(n) for found in values], dtype=pl.String).alias(n)
        for n in names
        if folded(n) in known or not _is_only_the_date(n, files, values, options)
    ]
    # Where the type is known, text is read as that type, so a stored string stays one.
    columns = [c if folded(c.name) in spellings else _typed(c) for c in texts]

    def meant(name: str) -> str:
        return folded(spellings.get(folded(name), name))

    kept = [number for number, found in enumerate(values) if passes(found, partitions)]
    tables = []
    # With no file left, the first still says what the columns are.
    numbers = {files[n].url: n for n in kept or [0]}
    for table in open_tables([files[n] for n in numbers.values()]):
        number = numbers[table.url]
        own = set(map(meant, table.schema))
        constants = [c.slice(number, 1) for c in columns if meant(c.name) not in own]
        if constants and table.schema:
            schema = {**table.schema, **{constant.name: constant.dtype for constant in constants}}
            pieces = with_constants(table.pieces, constants)
            spelled = {constant.name: values[number].get(constant.name) for constant in constants}
            table = replace(table, schema=schema, pieces=pieces, from_folders=spelled)
        tables.append(table if kept else replace(table, pieces=[]))
    return [files[number] for number in kept], tables


def _is_only_the_date(
    name: str,
    files: Sequence[FileInfo],
    values: Sequence[Mapping[str, str | None]],
    options: ReadOptions,
) -> bool:
    """As a column, an hour would tell apart rows that were only delivered twice."""
    folders = options.folders
    return folders is not None and all(
        folders.spells_date(file.url, name, found[name] or "")
        for file, found in zip(files, values, strict=True)
        if name in found
    )


def _folder_values(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1] if "=" in folder[1:])
    return {unquote(name): None if value == _NULL else unquote(value) for name, _, value in pairs}


def _typed(column: pl.Series) -> pl.Series:
    text, notations = column.alias(VALUE), {Style.CSV: Notation()}
    dtype = inference.inferred(
        inference.pooled({Style.CSV: survey(text, None, Notation())}, notations)
    )
    if dtype not in (pl.Int64, pl.Date, pl.Boolean):
        return column
    done = from_text(text, dtype, Notation())
    plain = done.unusual is None and done.values.count() == text.count()
    return done.values.alias(column.name) if plain else column
