"""The versions of keys that curated does not hold: rows that lost to another date, and deletes.

A row counts only while its attempt is its date's published one. So rows can be added before the
curated commit: each is either true already, or becomes true only when that commit lands.

Columns are stored by identity and type, not by name, so a rename or a widening rewrites nothing.
"""

import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate

import polars as pl

from dq.core.columns import column
from dq.ingest.types import type_name
from dq.lake.ledger.attempts import Ledger
from dq.lake.shape import Shape, converted
from dq.lake.tables.deferring import Deferring
from dq.lake.tables.retries import until_committed
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import PARTITION_ID, Change, DataFile, Files, Types

ATTEMPT, KIND = "_dq_attempt", "_dq_kind"
# The kinds of version. KEPT is a snapshot's word that a key stays as it was. Only a row has values.
ROW, DELETE, KEPT = range(3)
BY_IDENTITY = re.compile(r"_dq_(\d+)_[0-9a-f]{8}")
FORMAT_1_VARIANT = re.compile(r"^_dq_as_[0-9a-f]{8}_")  # Format 1 stored columns by name.


def stored_names(shape: Shape) -> dict[str, str]:
    return {
        name: f"_dq_{shape.identities.numbers[name]}_{zlib.crc32(type_name(dtype).encode()):08x}"
        for name, dtype in shape.table_types().items()
    }


def write(
    rows: pl.DataFrame, partition: str, shape: Shape, staging: Staging, attempt: int | None = None
) -> list[DataFile]:
    """`rows` have the shape, KIND unless all are rows, and ATTEMPT unless it is given."""
    number = pl.col(ATTEMPT) if attempt is None else pl.lit(attempt, pl.Int64)
    rows = rows.rename(stored_names(shape), strict=False)
    rows = rows.with_columns(kind_in(rows.schema), number.alias(ATTEMPT))
    # Only the first columns have statistics.
    return bounding_keys(staging, shape).write(rows.select(KIND, pl.exclude(KIND)), partition)


def has_only_rows(file: DataFile) -> bool:
    """As far as its statistics tell."""
    return file.bounds.get(KIND) == (ROW, ROW)


def kind_in(found: Types) -> pl.Expr:
    return (pl.col(KIND) if KIND in found else pl.lit(ROW, pl.Int8)).alias(KIND)


def bounding_keys(staging: Staging, shape: Shape) -> Staging:
    names = stored_names(shape)
    return replace(staging, key=[names[name] for name in shape.key if name in names])


@dataclass(frozen=True)
class VersionReader:
    """Gives files of versions the columns that curated has now."""

    shape: Shape
    # By date and attempt: the newest schema version of its time. Only format 1's files need it.
    schemas: Mapping[str, Mapping[int, int]] = field(default_factory=dict)

    def scan(self, file: DataFile) -> pl.LazyFrame:
        return self.present(file.scan(), file.partition)

    def present(self, rows: pl.LazyFrame, partition: str) -> pl.LazyFrame:
        """For comparing: only a key's conversion is proved, and one that fails is NULL."""
        found, values = rows.collect_schema(), dict[str, pl.Expr]()
        for name, stored, value in self._sources(found, partition):
            value = self._converted(value, found[stored], name)
            values[name] = value.fill_null(values[name]) if name in values else value
        return rows.select(*(v.alias(name) for name, v in values.items()), ATTEMPT, kind_in(found))

    def _converted(self, value: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
        """An attempt that never landed may have noted a key of a wider type."""
        shape = self.shape
        now = shape.converted(value, dtype, name)
        if name not in shape.key or dtype == shape.types[name]:
            return now
        return pl.when(converted(now, shape.types[name], dtype, shape.timezone) == value).then(now)

    def conform(self, rows: pl.DataFrame, partition: str) -> pl.DataFrame:
        """Raises DataFault if a value would change."""
        values: dict[str, pl.Series] = {}
        for name, _, value in self._sources(rows.schema, partition):
            found = self.shape.conformed(rows.select(value.alias("value")).to_series(), name)
            values[name] = found.fill_null(values[name]) if name in values else found
        return pl.DataFrame({**values, ATTEMPT: rows[ATTEMPT]}).with_columns(
            rows[KIND] if KIND in rows.columns else kind_in({})
        )

    def _sources(self, found: Types, partition: str) -> Iterator[tuple[str, str, pl.Expr]]:
        """A column's present name, a stored column that has values of it, and those values."""
        identities = self.shape.identities
        for stored in found:
            if numbered := BY_IDENTITY.fullmatch(stored):
                owned = {int(numbered[1]): column(stored)}
            else:
                owned = self._by_name(stored, partition)
            for number, value in owned.items():
                if (name := identities.name_of(number)) and self.shape.types[name] != pl.Null:
                    yield name, stored, value

    def _by_name(self, stored: str, partition: str) -> dict[int, pl.Expr]:
        """A name that two columns have had meant whichever had it when the row was published."""
        name, identities = FORMAT_1_VARIANT.sub("", stored), self.shape.identities
        numbers = [number for _, number in identities.owners.get(name, ())]
        if len(numbers) < 2:
            return dict.fromkeys(numbers, column(stored))
        owners = {a: identities.owner(name, v) for a, v in self.schemas.get(partition, {}).items()}
        owner = pl.col(ATTEMPT).replace_strict(owners, default=numbers[0], return_dtype=pl.Int64)
        return {number: pl.when(owner == number).then(column(stored)) for number in numbers}


class Versions:
    def __init__(self, table: Deferring, ledger: Ledger) -> None:
        self.table, self._ledger = table, ledger

    def write(self, add: Files, remove: Files, shape: Shape) -> None:
        """The new files come from `write`. What is only added is true whatever else has landed."""
        if remove:
            self.table.commit(self.change(add, remove, shape))
        elif add:
            until_committed(self.table, lambda: self.table.commit(self.change(add, (), shape)))

    def change(self, add: Files, remove: Files, shape: Shape) -> Change:
        names = stored_names(shape)
        wanted = {names[name]: dtype for name, dtype in shape.table_types().items()}
        types = {KIND: pl.Int8(), **self.table.types(), **wanted, ATTEMPT: pl.Int64()}
        return Change(add, remove, types)

    def files(self, shape: Shape) -> list[DataFile]:
        return self.table.parts(self.whole_files(shape))

    def whole_files(self, shape: Shape) -> list[DataFile]:
        """With the bounds of KIND, and of the key and order_by under their present names."""
        names = stored_names(shape) | {KIND: KIND}
        key = {names[name]: name for name in (KIND, *shape.key, *shape.order_by) if name in names}
        present = key | {PARTITION_ID: PARTITION_ID}
        return [
            replace(file, bounds={present[n]: b for n, b in file.bounds.items() if n in present})
            for file in self.table.whole_files(list(key))
        ]

    def fresh(self, shape: Shape) -> tuple[list[DataFile], VersionReader]:
        self.table.refresh()
        return self.files(shape), self.reader(shape)

    def reader(self, shape: Shape) -> VersionReader:
        reused = {name for name, owners in shape.identities.owners.items() if len(owners) > 1}
        if not reused or reused.isdisjoint(FORMAT_1_VARIANT.sub("", n) for n in self.table.types()):
            return VersionReader(shape)
        every = (attempt for found in self._ledger.by_partition().values() for attempt in found)
        published = [attempt for attempt in every if attempt.outcome == "published"]
        published.sort(key=lambda attempt: attempt.curated_version or 0)
        newest = accumulate((attempt.schema_version or 0 for attempt in published), max)
        schemas: dict[str, dict[int, int]] = {}
        for attempt, version in zip(published, newest, strict=True):
            schemas.setdefault(attempt.partition.id, {})[attempt.number] = version
        return VersionReader(shape, schemas)
