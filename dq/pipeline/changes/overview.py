"""One look at a partition's change records, for what cannot be judged a record at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.core.executor import Executor
from dq.core.source import Batch, Shard, Source
from dq.ingest.changes import (
    CREATE,
    DELETE,
    OP,
    OWN,
    POSITION,
    READ,
    TABLE,
    TRUNCATE,
    UPDATE,
    placeholders,
)
from dq.ingest.options import folded
from dq.lake.contract import Contract
from dq.pipeline.changes.row_columns import keeps_table

PLACE = ["file", "row"]  # A file's URL, and a record's number in it.
MARKS = pl.Schema({"file": pl.String, "row": pl.Int64, "column": pl.String})


@dataclass(frozen=True)
class Overview:
    tables: set[str]
    ends: list[str]  # The lowest and the highest positions are among these.
    truncates: pl.DataFrame  # Each of these frames has MARKS.
    unknown: pl.DataFrame  # Records that are no insert, update or delete.
    unchanged: pl.DataFrame  # Cells that hold a placeholder.

    @classmethod
    def of(cls, dataset: Dataset, raw: Source, executor: Executor) -> "Overview":
        large = [n for n, t in raw.schema.items() if placeholders.may_hold(t) and n not in OWN]
        work = partial(_looks, large if dataset.changes == "debezium" else [])
        found = [each for some in executor.map(work, raw.shards) for each in some]
        return cls(
            {table for each in found for table in each.tables},
            [end for each in found for end in each.ends],
            *(
                pl.concat([MARKS.to_frame(), *(getattr(each, name) for each in found)])
                for name in ("truncates", "unknown", "unchanged")
            ),
        )

    def causes(self, dataset: Dataset, contract: Contract) -> Iterator[str]:
        for url, row, _ in self.truncates.tail(1).iter_rows():
            yield (
                f"{dataset.project.relative(url)}, record {row}, is a truncate, which names no"
                f" keys to delete. To apply it, take the earlier dates out with `dq retract"
                f" {dataset.name}`, and with `dq repair` discard it and the records before it;"
                " to keep their rows, discard only the truncate"
            )
        tables = sorted({*self.tables, *filter(None, [contract.source_table])})
        if tables[1:] and not keeps_table(dataset):
            yield (
                f"the changes are of more than one source table ({', '.join(tables[:3])}), whose"
                f" rows would overwrite each other. Narrow raw to one table, or add {TABLE} to key."
                f" If they share no key or one was renamed, add `columns: {{{TABLE}: string}}`"
            )

    def noted_in(self, dataset: Dataset, contract: Contract) -> Contract:
        """Raises ConfigError if its positions could not be compared with the stored ones."""
        renames = contract.registry.renames()
        built, now = (
            [folded(renames.get(n, n)) for n in names]
            for names in (contract.positioned_by, dataset.order_by)
        )
        if POSITION in contract.order_by and built != now:
            raise ConfigError(
                f"{dataset.place_of('order_by')}: curated was built with order_by"
                f" {contract.positioned_by}; put that back, or build it again from raw with"
                f" `dq rebuild {dataset.name}`"
            )
        table = contract.source_table or min(self.tables, default=None)
        return contract.but(source_table=table, positioned_by=list(dataset.order_by))


def places_of(batch: Batch) -> pl.DataFrame:
    rows = batch.numbered().cast(pl.Int64).alias("row").to_frame()
    files = pl.lit(batch.file) if batch.files is None else pl.lit(batch.files)
    return rows.with_columns(file=files).select(PLACE)


def _looks(large: Sequence[str], shard: Shard) -> list[Overview]:
    return [_look(batch, large) for batch in shard.read([OP, TABLE, POSITION, *large])]


def _look(batch: Batch, large: Sequence[str]) -> Overview:
    rows, places = batch.rows, places_of(batch)
    ops = rows[OP].fill_null("")

    def marks(name: str, mask: pl.Series) -> pl.DataFrame:
        return places.filter(mask).with_columns(column=pl.lit(name))

    unchanged = [MARKS.to_frame()]
    for name in large:
        mask = placeholders.among(rows[name])
        if batch.misfits is not None and name in batch.text:
            mask |= placeholders.among(batch.text[name])
        if mask.any():
            unchanged.append(marks(name, mask & (ops != DELETE)))
    positions = rows[POSITION].drop_nulls() if POSITION in rows else pl.Series()
    return Overview(
        set(rows[TABLE].drop_nulls().unique()) if TABLE in rows else set(),
        [str(positions.min()), str(positions.max())] if len(positions) else [],
        marks(OP, ops == TRUNCATE),
        marks(OP, ~ops.is_in([CREATE, READ, UPDATE, DELETE, TRUNCATE])),
        pl.concat(unchanged),
    )
