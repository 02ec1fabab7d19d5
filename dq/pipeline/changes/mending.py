"""A source with borrowed values in place of its placeholders, and with faults where none is."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from dq.core.source import Batch, Shard, Source
from dq.ingest.values.notation import patched
from dq.ingest.values.render import rendered
from dq.pipeline.changes.overview import MARKS, PLACE, places_of
from dq.pipeline.rows.derived import DerivedBatch, original_of

FAULTS = pl.Schema({**MARKS, "rule": pl.String(), "reason": pl.String()})


@dataclass(frozen=True)
class Mends:
    faults: pl.DataFrame
    values: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # PLACE and `value`.

    def on(self, source: Source) -> Source:
        names = {*self.values, *self.faults["column"]}
        if not names:
            return source
        shards = [_Mended(shard, self) for shard in source.shards]
        return replace(source, shards=shards, converted=source.converted | names)


@dataclass(frozen=True)
class _Mended:
    shard: Shard
    mends: Mends

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        return map(self._mended, self.shard.read(columns))

    def _mended(self, batch: Batch) -> Batch:
        places, columns, text = (
            places_of(batch).with_row_index(),
            batch.rows.to_dict(),
            {**batch.text},
        )
        faults = places.join(self.mends.faults, PLACE).filter(pl.col("column").is_in(list(columns)))
        patches = {n: places.join(v, PLACE) for n, v in self.mends.values.items() if n in columns}
        misfits = [faults.drop(PLACE)]
        for name in {*patches, *faults["column"]}:
            unknown = faults.filter(column=name).select("index")
            own = pl.concat([patches.get(name, unknown.clear()), unknown], how="diagonal")
            if own.is_empty():
                continue
            own = own.sort("index")
            values = own["value"] if "value" in own else columns[name].clear(own.height)
            columns[name] = patched(columns[name], own["index"], values)
            if name in text:
                text[name] = patched(text[name], own["index"], rendered(values))
            patches[name] = own
        if (earlier := batch.misfits) is not None:  # A placeholder may fit no type.
            for name, own in patches.items():
                is_patched = pl.col("index").is_in(own["index"].implode())
                earlier = earlier.filter(~is_patched | (pl.col("column") != name))
            misfits.append(earlier)
        unfit = pl.concat(misfits, how="diagonal")
        return DerivedBatch(
            pl.DataFrame(columns),
            batch.file,
            batch.positions,
            text,
            unfit if unfit.height else None,
            batch.rejects,
            batch.files,
            original_of(batch),
        )


def faults_at(marks: pl.DataFrame, rule: str, reason: str) -> pl.DataFrame:
    """`{}` stands for the column's name."""

    def told(text: str) -> pl.Expr:
        return pl.format(text, *["column"] * text.count("{}"))

    return marks.select(*MARKS).with_columns(rule=told(rule), reason=told(reason))
