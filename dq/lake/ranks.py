"""The little that a MERGE reads of each row: its key, its order and its place."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from dq.core.executor import Executor
from dq.lake import versions
from dq.lake.shape import Shape
from dq.lake.table import DataFile

Scan = Callable[[DataFile], pl.LazyFrame]


def key_names(shape: Shape) -> list[str]:
    return [f"key{index}" for index in range(len(shape.key))]


def ranks(
    files: Sequence[DataFile], shape: Shape, scan: Scan = DataFile.scan, first: int = 0
) -> pl.LazyFrame:
    """Each row's key, order and place, under names of our own."""

    def of(index: int, rows: pl.LazyFrame, day: str) -> pl.LazyFrame:
        found = rows.collect_schema()
        values = shape.expressions({n: t for n, t in found.items() if n != versions.ATTEMPT})
        return rows.with_row_index("_dq_row").select(
            *(
                values[name].alias(key)
                for name, key in zip(shape.key, key_names(shape), strict=True)
            ),
            order=values[shape.order_by] if shape.order_by else pl.lit(0, pl.Int8),
            day=pl.lit(day),
            attempt=pl.col(versions.ATTEMPT) if versions.ATTEMPT in found else pl.lit(0, pl.Int64),
            file=pl.lit(index, pl.UInt32),
            row=pl.col("_dq_row"),
        )

    if not files:
        return of(0, pl.LazyFrame(schema=dict(shape.table_types())), "")
    return pl.concat(
        of(index, scan(file), file.partition) for index, file in enumerate(files, first)
    )


def compared(
    compare: Callable[..., pl.DataFrame],
    sides: Sequence[Sequence[DataFile]],
    shape: Shape,
    executor: Executor,
) -> pl.DataFrame:
    """What `compare` makes of each side's ranks. It may be given some of the keys at a time."""
    if not sides[0]:
        return compare(*(ranks([], shape) for _ in sides))
    parts = [
        [partial(ranks, [file], shape, first=number) for number, file in enumerate(files)]
        or [partial(ranks, [], shape)]
        for files in sides
    ]
    return pl.concat(executor.by_key(compare, parts, pl.struct(key_names(shape))))
