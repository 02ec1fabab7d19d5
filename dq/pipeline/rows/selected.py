"""`select:`, applied to a source."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import accumulate
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import polars as pl

from dq.config import Dataset
from dq.core.errors import ConfigError, DataFault
from dq.core.partition import Partition
from dq.core.source import Batch, Shard, Source, settled
from dq.ingest import ColumnSpec, ReadOptions, open_data
from dq.ingest.lake_types import for_lake
from dq.ingest.options import folded
from dq.ingest.types import type_name, widened
from dq.lake.quarantine import FILE
from dq.pipeline.changes.positions import positioned
from dq.pipeline.changes.row_columns import row_of, without_origin
from dq.pipeline.rows.derived import DerivedBatch

if TYPE_CHECKING:
    from dq.sql.projection import Output

Types = Mapping[str, pl.DataType]


@dataclass(frozen=True)
class Selection:
    source: Source
    read: dict[str, str]  # The types of the files' columns behind it, for later dates.
    outputs: Mapping[str, "Output"] = field(default_factory=dict)


def clock_of(dataset: Dataset, partition: Partition | None) -> datetime:
    """What SQL takes for now. Its zone is the one that SQL works in."""
    now = dataset.clock_for(partition) if partition else datetime.now(UTC)
    return now.astimezone(ZoneInfo(dataset.timezone))


def bound(dataset: Dataset, schema: Types, from_text: Collection[str] = ()) -> dict[str, "Output"]:
    select = dataset.select_list()
    assert select
    aliases = {
        spelling.casefold(): name
        for name, spec in dataset.columns.items()
        if spec.aliases
        for spelling in (name, *spec.aliases)
    }
    with dataset.locating("select"):
        outputs, keys = select.bind(schema, aliases, from_text), set(map(folded, dataset.key))
        # A key comes of converted values, so that it is the same however a file spells them.
        plain = select.bind(schema, aliases) if keys and from_text else outputs
    return {name: (plain if folded(name) in keys else outputs)[name] for name in outputs}


def selected(
    dataset: Dataset, source: Source, partition: Partition | None, known: Types
) -> Selection:
    """`known` are the types of the columns that it has read on earlier dates."""
    source = without_origin(dataset, positioned(dataset, source, partition))
    if not (source.schema and (select := dataset.select_list())):
        return Selection(source, {})
    from dq.sql.projection import FILE_NAME, Output

    row, now = row_of(dataset, source).schema, clock_of(dataset, partition)
    present = set(map(folded, source.schema))
    known = {**known, FILE_NAME: pl.String()} if select.reads_file_name else known
    absent = {name: dtype for name, dtype in known.items() if folded(name) not in present}
    schema = {**row, **absent}
    try:
        every = bound(dataset, schema, source.from_text)
    except ConfigError:
        read_through(source)
        raise
    read = {name: schema[name] for output in every.values() for name in output.inputs}
    read.pop(FILE_NAME, None)
    # What a change record says of itself passes by.
    every |= {name: Output(t, (name,)) for name, t in source.schema.items() if name not in row}
    outputs = {n: o for n, o in every.items() if o.value or o.inputs[0] not in absent}
    declared = _declared(dataset, outputs, present)
    options = ReadOptions(dataset.csv, declared, dataset.timezone, for_lake=True)
    typed = open_data(pl.DataFrame(schema={n: outputs[n].dtype for n in declared}), options)
    types = {name: typed.schema.get(name, output.dtype) for name, output in outputs.items()}
    _require_exact_key(dataset, outputs, declared)

    passed_on = {n: o.inputs[0] for n, o in outputs.items() if not o.value and n not in declared}
    names = {file.url: dataset.project.relative(file.url) for file in source.files}
    names = names if select.reads_file_name else {}
    return Selection(
        replace(
            source,
            schema=pl.Schema(types),
            shards=[
                SelectedShard(shard, schema, outputs, types, options, now, names)
                for shard in source.shards
            ],
            from_text=typed.from_text
            | {n for n, own in passed_on.items() if own in source.from_text}
            | {n for n, output in outputs.items() if output.is_written},
            partial=frozenset(
                n for n, o in outputs.items() if source.partial.intersection(o.inputs)
            ),
            converted=frozenset(outputs),
        ),
        {n: type_name(widened(known.get(n, t), t) or t) for n, t in read.items()},
        outputs,
    )


def read_through(source: Source) -> Source:
    """The last record can still add a column or widen one, and so raise `Outgrown`."""
    for shard in source.shards:
        deque(shard.read(), maxlen=0)
    return source


def _declared(
    dataset: Dataset, outputs: Mapping[str, "Output"], present: Collection[str]
) -> dict[str, ColumnSpec]:
    """The results to convert. A declaration is about the files' column, if they have that name."""
    specs = {folded(n): spec for n, spec in dataset.columns.items() if folded(n) not in present}
    found = {}
    for name, output in outputs.items():
        spec = specs.get(folded(name), ColumnSpec())
        if spec.type or for_lake(name, output.dtype) != output.dtype:
            found[name] = replace(spec, aliases=())
    return found


def _require_exact_key(
    dataset: Dataset, outputs: Mapping[str, "Output"], declared: Mapping[str, ColumnSpec]
) -> None:
    for name, output in outputs.items():
        is_key = folded(name) in map(folded, dataset.key)
        if is_key and output.value and output.dtype.is_float() and name not in declared:
            raise DataFault(
                f'select makes the key column "{name}" a double, in which two keys can become '
                "one; cast it, or declare the type of the column that it comes from"
            )


@dataclass(frozen=True)
class SelectedShard:
    shard: Shard
    schema: Types  # That the outputs were bound to.
    outputs: Mapping[str, "Output"]
    types: Types
    options: ReadOptions  # For the results that `columns` names.
    now: datetime
    names: Mapping[str, str]  # Of the files, by URL, if `select` asks for them.

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        wanted = {n: o for n, o in self.outputs.items() if columns is None or n in columns}
        inputs = {name for output in wanted.values() for name in output.inputs}
        # Quarantine needs every column.
        whole = len(wanted) == len(self.outputs) or not inputs - {FILE}
        return (self._of(batch, wanted) for batch in self.shard.read(None if whole else inputs))

    def _of(self, batch: Batch, wanted: Mapping[str, "Output"]) -> Batch:
        from dq.sql.projection import FILE_NAME, computed

        height, given = batch.rows.height, batch.rows.to_dict()
        if self.names:
            urls = pl.repeat(batch.file, height, eager=True) if batch.files is None else batch.files
            given[FILE_NAME] = urls.replace(dict(self.names))
        for name in {name for output in wanted.values() for name in output.inputs} - given.keys():
            given[name] = pl.Series(name, dtype=self.schema[name]).clear(height)
        plain = {name: output.inputs[0] for name, output in wanted.items() if not output.value}
        values = {name: given[own] for name, own in plain.items()}
        if others := {name: output for name, output in wanted.items() if output.value}:
            inputs, order = pl.DataFrame(given), list(self.schema)
            values |= computed(others, inputs, order, self.now, batch.text).to_dict()

        text = {name: batch.text[own] for name, own in plain.items() if own in batch.text}
        misfits = list(_inherited(batch.misfits, wanted))
        for found in misfits:
            name = found["column"][0]
            fits = pl.repeat(True, height, eager=True).scatter(
                found["index"].unique().sort(), False
            )
            values[name] = pl.select(pl.when(fits).then(values[name])).to_series()
        for name in wanted.keys() & self.options.columns.keys():
            parts = self._converted(values[name].alias(name))
            values[name] = pl.concat(
                [pl.Series(dtype=self.types[name]), *(p.rows[name] for p in parts)]
            )
            if parts and name in parts[0].text:
                text[name] = pl.concat(part.text[name] for part in parts)
            misfits += _numbered_on(parts)
        rows = pl.DataFrame({name: values[name] for name in wanted})
        unfit = pl.concat(misfits, how="diagonal") if misfits else None
        return DerivedBatch(
            rows, batch.file, batch.positions, text, unfit, batch.rejects, batch.files, batch
        )

    def _converted(self, values: pl.Series) -> list[Batch]:
        source = open_data(values.to_frame(), self.options)
        return settled(source, lambda typed: [b for shard in typed.shards for b in shard.read()])


def _inherited(
    misfits: pl.DataFrame | None, outputs: Mapping[str, "Output"]
) -> Iterator[pl.DataFrame]:
    """What is made of a misfit is one too."""
    if misfits is not None:
        for name, output in outputs.items():
            if (own := misfits.filter(pl.col("column").is_in(output.inputs))).height:
                yield own.with_columns(column=pl.lit(name))


def _numbered_on(parts: list[Batch]) -> Iterator[pl.DataFrame]:
    starts = accumulate((part.rows.height for part in parts), initial=0)
    for part, start in zip(parts, starts, strict=False):
        if part.misfits is not None:
            yield part.misfits.with_columns(pl.col("index") + start)
