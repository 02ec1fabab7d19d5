"""The little that a MERGE reads of each row: its key, its order and its place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import zip_longest
from operator import xor

import polars as pl

from dq.core.batching import gathered
from dq.core.executor import MOST_THREADS, Executor
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files
from dq.lake.versions import ATTEMPT, ROW, kind_in

Scan = Callable[[DataFile], pl.LazyFrame]
VERSIONS_AT_ONCE = 500_000  # Rows. Memory must not grow with the dates that had a key.


def key_names(shape: Shape) -> list[str]:
    return [f"key{index}" for index in range(len(shape.key))]


def order_names(shape: Shape) -> list[str]:
    return [f"order{index}" for index in range(len(shape.strategy.ranked_by(shape)))]


def ranks(files: Files, shape: Shape, scan: Scan = DataFile.scan, first: int = 0) -> pl.LazyFrame:
    """Each version's key, order, kind and place, under names of our own."""

    names = shape.strategy.columns_compared(shape)
    needed = replace(shape, types={n: dtype for n, dtype in shape.types.items() if n in names})
    types = needed.table_types()

    def of(index: int, rows: pl.LazyFrame, partition: str) -> pl.LazyFrame:
        found = rows.collect_schema()
        given = needed.expressions(found)
        values = {n: given[n] if n in given else pl.lit(None, t) for n, t in types.items()}
        ours = (*key_names(shape), *order_names(shape))
        kind = kind_in(found)
        return rows.with_row_index("_dq_row").select(
            *(
                values[n].alias(a)
                for n, a in zip((*shape.key, *shape.order_by), ours, strict=False)
            ),
            *shape.strategy.compared(values, kind, shape),
            kind=kind,
            partition=pl.lit(partition),
            attempt=pl.col(ATTEMPT) if ATTEMPT in found else pl.lit(0, pl.Int64),
            file=pl.lit(index, pl.UInt32),
            row=pl.col("_dq_row"),
        )

    if not files:
        return of(0, pl.LazyFrame(schema=dict(types)), "")
    return pl.concat(
        of(index, scan(file), file.partition) for index, file in enumerate(files, first)
    )


def digest(values: Mapping[str, pl.Expr], kind: pl.Expr, shape: Shape) -> pl.Expr:
    """The same for equal versions of a key. It is never stored, so Polars may change it."""
    cells = list(values.values())
    # Polars hashes -0.0 as 0.0, but not their reciprocals.
    cells += [1 / cell for cell, t in zip(cells, shape.types.values(), strict=True) if t.is_float()]
    # A struct is copied into rows before it is hashed, which only nested values need.
    nested = [t.is_nested() for t in shape.types.values()]
    cells = [pl.struct(cell) if wrap else cell for cell, wrap in zip_longest(cells, nested)]
    hashes = [cell.hash(seed) for seed, cell in enumerate(cells)]
    while len(hashes) > 1:  # In pairs, or thousands of columns would make as deep an expression.
        hashes = [reduce(xor, hashes[at : at + 2]) for at in range(0, len(hashes), 2)]
    hashed = hashes[0].hash()
    return pl.when(kind == ROW).then(hashed).otherwise(kind.cast(pl.UInt64)).alias("digest")


@dataclass(frozen=True)
class Side:
    """Some files of a comparison, and which of their versions take part."""

    files: Files = ()
    scan: Scan = DataFile.scan
    only: pl.Expr = field(default_factory=lambda: pl.lit(True))
    first: int = 0  # The number of its first file.

    def ranks(self, shape: Shape) -> pl.LazyFrame:
        return ranks(self.files, shape, self.scan, self.first).filter(self.only)

    def parts(self, rows: int) -> Iterator["Side"]:
        """Of about so many rows each, in whole files."""
        for group in gathered(enumerate(self.files, self.first), lambda each: each[1].rows, rows):
            yield Side([file for _, file in group], self.scan, self.only, group[0][0])


def under(attempts: Mapping[str, int]) -> pl.Expr:
    """The versions that count, given each date's published attempt."""
    numbers = pl.col("partition").replace_strict(attempts, default=None, return_dtype=pl.Int64)
    return pl.col("attempt") == numbers


def compared(
    compare: Callable[..., pl.DataFrame], sides: Sequence[Side], shape: Shape, executor: Executor
) -> pl.DataFrame:
    """What `compare` makes of each side's ranks. It may be given some of the keys at a time."""
    found = []
    if any(side.files for side in sides):
        parts = [[partial(p.ranks, shape) for p in list(s.parts(1)) or [Side()]] for s in sides]
        found = executor.by_key(compare, parts, pl.struct(key_names(shape)))
    return pl.concat(found or [compare(*(ranks([], shape) for _ in sides))])


def newest(keys: pl.DataFrame, among: Side, shape: Shape, executor: Executor) -> pl.DataFrame:
    """The best version of each of these keys that has one."""
    best, search = ranks([], shape).collect(), partial(_newest, keys, shape)
    parts = list(among.parts(VERSIONS_AT_ONCE)) if keys.height else []
    # A few at a time, since an executor keeps the results that are not yet taken.
    for start in range(0, len(parts), MOST_THREADS):
        for found in executor.map(search, parts[start : start + MOST_THREADS]):
            best = best_of(pl.concat([best, found]), shape)
    return best


def _newest(keys: pl.DataFrame, shape: Shape, among: Side) -> pl.DataFrame:
    found = among.ranks(shape).join(keys.lazy(), keys.columns, "semi")
    return best_of(found.collect(engine="streaming"), shape)


def best_of(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    return rows.sort(*order_names(shape), "partition").unique(key_names(shape), keep="last")


def rows_by_file(files: Files, rows: pl.DataFrame, prefix: str = "") -> dict[DataFile, pl.Series]:
    if rows.is_empty():
        return {}
    places = rows.select(file=prefix + "file", row=prefix + "row").sort("file", "row")
    parts = places.partition_by("file", as_dict=True)
    return {files[index]: part["row"] for (index,), part in parts.items()}
