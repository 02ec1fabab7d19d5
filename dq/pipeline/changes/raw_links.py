"""A partition's raw change records, as links of the keys' chains."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from dq.core.source import Shard
from dq.ingest.changes import POSITION
from dq.lake.shape import Shape
from dq.pipeline.changes.chain import LINKS
from dq.pipeline.changes.lenders import named_keys
from dq.pipeline.changes.overview import MARKS, PLACE, places_of
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.deletes import DeleteWhen, mask_of
from dq.pipeline.rows.selected import Selection
from dq.sql import Predicate


@dataclass(frozen=True)
class Records:
    reader: DateReader
    selection: Selection
    deletes: DeleteWhen
    shape: Shape
    wanted: pl.DataFrame  # MARKS of the results to borrow,
    mixed: pl.DataFrame  # and of those that cannot be.

    @classmethod
    def of(
        cls,
        reader: DateReader,
        selection: Selection,
        deletes: DeleteWhen,
        shape: Shape,
        unchanged: pl.DataFrame,
    ) -> "Records":
        return cls(reader, selection, deletes, shape, *_results(selection, unchanged, shape))

    def borrowers(self) -> pl.DataFrame:
        return pl.concat([self.wanted, self.mixed]).select(PLACE).unique()

    def borrowing_keys(self) -> pl.DataFrame:
        work = partial(_keys_at, self.borrowers(), self.shape)
        return _joined(self.reader.executor.map(work, self.selection.source.shards)).unique()

    def links(self, keys: pl.DataFrame, names: Sequence[str], origin: int) -> pl.DataFrame:
        """The changes of these keys, with these columns under their numbers."""
        source = self.selection.source
        present = {str(n): name for n, name in enumerate(names) if name in source.schema}
        work = partial(_links, keys, self.deletes.predicate, present, self.shape)
        links = _joined(self.reader.executor.map(work, source.shards))
        links = links.join(self.borrowers().with_columns(borrows=True), PLACE, "left")
        return links.with_columns(
            pl.col("borrows").fill_null(False),
            *(pl.lit(None).alias(str(n)) for n in range(len(names)) if str(n) not in present),
            partition=pl.lit(self.reader.partition.id),
            origin=origin,
        ).cast(LINKS)


def _results(
    selection: Selection, unchanged: pl.DataFrame, shape: Shape
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The lake has what `select` made. That is unchanged if all that it was made of is."""
    if not selection.outputs:
        return unchanged.filter(pl.col("column").is_in(list(shape.types))), MARKS.to_frame()
    keys = [selection.outputs[name] for name in shape.key]
    steady = {each.inputs[0] for each in keys if not each.value}
    wanted, mixed = [MARKS.to_frame()], [MARKS.to_frame()]
    for name, output in selection.outputs.items():
        inputs = list(set(output.inputs) - steady)
        found = unchanged.filter(pl.col("column").is_in(inputs)).group_by(PLACE).len()
        marks = found.select(*PLACE, column=pl.lit(name)).head(found.height)
        wanted.append(marks.filter(found["len"] == len(inputs)))
        mixed.append(marks.filter(found["len"] < len(inputs)))
    return pl.concat(wanted), pl.concat(mixed)


def _keys_at(places: pl.DataFrame, shape: Shape, shard: Shard) -> list[pl.DataFrame]:
    found = (named_keys(b.rows, shape).hstack(places_of(b)) for b in shard.read(shape.key))
    return [rows.join(places, PLACE, "semi").drop(PLACE) for rows in found]


def _links(
    keys: pl.DataFrame, deleting: Predicate, names: dict[str, str], shape: Shape, shard: Shard
) -> list[pl.DataFrame]:
    found = []
    for batch in shard.read([*shape.key, POSITION, *deleting.columns, *names.values()]):
        values = (batch.rows[name].alias(number) for number, name in names.items())
        is_row = ~mask_of(deleting, batch.rows, batch.text)
        rows = named_keys(batch.rows, shape).hstack(places_of(batch))
        rows = rows.with_columns(*values, position=batch.rows[POSITION], is_row=is_row)
        found.append(rows.drop_nulls("position").join(keys, keys.columns, "semi"))
    return found


def _joined(by_shard: Iterable[list[pl.DataFrame]]) -> pl.DataFrame:
    return pl.concat(frame for frames in by_shard for frame in frames)
