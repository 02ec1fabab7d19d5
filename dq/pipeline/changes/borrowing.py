"""Gives each placeholder the value that its column had in the key's change just before."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from dq.core.change_log import ChangeLog
from dq.core.errors import DataFault
from dq.core.source import Shard
from dq.ingest.changes import POSITION
from dq.ingest.values.notation import patched
from dq.ingest.values.render import rendered
from dq.lake import Lake
from dq.lake.merge.ranks import key_names
from dq.lake.shape import Shape, lossless
from dq.pipeline.changes import chain, lenders
from dq.pipeline.changes.chain import LINKS, OWN, STORED
from dq.pipeline.changes.mending import Mends, faults_at
from dq.pipeline.changes.overview import MARKS, PLACE, places_of
from dq.pipeline.ingest import DateInputs
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.deletes import DeleteWhen, mask_of
from dq.pipeline.rows.selected import Selection
from dq.sql import Predicate

RULE = 'Column "{}" has its value'
CURE = "have the source send whole rows: in PostgreSQL, set REPLICA IDENTITY FULL on the table"
LACKING = (
    'the record has a placeholder for "{}", and the change before it is unknown or was not'
    f" published; {CURE}"
)
MIXED = f'select makes "{{}}" of a placeholder and of values that may have changed; {CURE}'


@dataclass(frozen=True)
class Borrowing:
    chain: pl.DataFrame
    wanted: pl.DataFrame  # MARKS of the results to borrow,
    mixed: pl.DataFrame  # and of those that cannot be.
    values: Mapping[str, pl.Series]  # For each link of the chain, its own.

    @classmethod
    def of(
        cls,
        inputs: DateInputs,
        selection: Selection,
        deletes: DeleteWhen,
        unchanged: pl.DataFrame,
        shape: Shape,
        logs: Mapping[str, ChangeLog],
        unsaved: lenders.Unsaved,
    ) -> "Borrowing | None":
        """`logs` are the other partitions', as far as they are known."""
        wanted, mixed = _results(selection, unchanged, shape)
        borrowers, key = pl.concat([wanted, mixed]).select(PLACE).unique(), key_names(shape)
        if borrowers.is_empty():
            return None
        names, lake, partition = (
            sorted(set(wanted["column"])),
            inputs.reader.lake,
            inputs.reader.partition,
        )
        own = _own(inputs, selection, deletes, borrowers, names, shape)
        firsts = own.filter("borrows").group_by(key).agg(pl.col("position").min())
        stored = lenders.Stored.of(lake, partition.id, firsts, shape, inputs.executor, unsaved)
        known = pl.concat([own, stored.links], how="diagonal")
        since, until = _reach(chain.ordered(known, key, partition.id))

        def is_near(other: str) -> bool:
            log = logs.get(other)
            return other != partition.id and (not log or log.first <= until and since <= log.last)

        lost = [
            *lenders.quarantined(lake, shape, is_near, unsaved),
            *(lenders.erased(lake, shape, is_near) if inputs.basis.erasures else ()),
            *_own_lost(lake, inputs, shape),
        ]
        lost = [each.join(firsts, key, "semi") for each in lost]
        links = chain.ordered(pl.concat([known, *lost], how="diagonal"), key, partition.id)
        links = links.with_columns(is_row=pl.col("is_row") & ~_is_doubtful(key, logs))
        return cls(links, wanted, mixed, _values(links, stored, names, selection, shape))

    def lacking(self, failed: pl.DataFrame) -> pl.Series:
        """For each link. `failed` are the places of the partition's records that have."""
        unsound = pl.concat([failed.select(PLACE), self.mixed.select(PLACE)])
        return chain.lacking(self.chain, self._is_at(unsound))

    def mends(self, lacking: pl.Series) -> Mends:
        places, values = self.chain.select(PLACE), {}
        for name, own in self.values.items():
            wanted = self._is_at(self.wanted.filter(column=name))
            found = places.with_columns(value=chain.lent(self.chain, own, wanted))
            values[name] = found.filter(wanted & ~lacking)
        # One that has no key or position is in no chain, and fails for that.
        unknown = self.wanted.join(places.filter(lacking), PLACE, "semi")
        faults = faults_at(unknown, RULE, LACKING), faults_at(self.mixed, RULE, MIXED)
        return Mends(pl.concat(faults), values)

    def noted_in(self, log: ChangeLog, mends: Mends) -> ChangeLog:
        digest = hashlib.sha256()
        for name, found in mends.values.items():
            for value in (name, *rendered(found["value"])):
                digest.update(repr(value).encode())
        outside = (pl.col("origin") != OWN).first().over("run") & pl.col("borrows")
        positions = self.chain.filter(outside)["position"]
        since, until = _reach(self.chain)
        facts = {"since": since, "until": until, "borrowed": digest.hexdigest()[:16]}
        span = (positions.min(), positions.max()) if len(positions) else None
        return log.model_copy(update={**facts, "second_hand": span})

    def _is_at(self, places: pl.DataFrame) -> pl.Series:
        own = self.chain.filter(pl.col("origin") == OWN).join(places, PLACE, "semi")
        return self.chain["at"].is_in(own["at"].implode())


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


def _own(
    inputs: DateInputs,
    selection: Selection,
    deletes: DeleteWhen,
    borrowers: pl.DataFrame,
    names: Sequence[str],
    shape: Shape,
) -> pl.DataFrame:
    """The partition's changes of the keys that borrow, with these columns under their numbers."""
    shards, each = selection.source.shards, inputs.executor.map
    keys = _joined(each(partial(_keys_at, borrowers, shape), shards)).unique()
    links = _joined(each(partial(_links, keys, deletes.predicate, names, shape), shards))
    links = links.join(borrowers.with_columns(borrows=True), PLACE, "left")
    partition = pl.lit(inputs.reader.partition.id)
    links = links.with_columns(pl.col("borrows").fill_null(False), partition=partition, origin=OWN)
    return links.cast(LINKS)


def _keys_at(places: pl.DataFrame, shape: Shape, shard: Shard) -> list[pl.DataFrame]:
    found = (lenders.named_keys(b.rows, shape).hstack(places_of(b)) for b in shard.read(shape.key))
    return [rows.join(places, PLACE, "semi").drop(PLACE) for rows in found]


def _links(
    keys: pl.DataFrame, deleting: Predicate, names: Sequence[str], shape: Shape, shard: Shard
) -> list[pl.DataFrame]:
    found = []
    for batch in shard.read([*shape.key, POSITION, *deleting.columns, *names]):
        values = (batch.rows[name].alias(str(number)) for number, name in enumerate(names))
        is_row = ~mask_of(deleting, batch.rows, batch.text)
        rows = lenders.named_keys(batch.rows, shape).hstack(places_of(batch))
        rows = rows.with_columns(*values, position=batch.rows[POSITION], is_row=is_row)
        found.append(rows.drop_nulls("position").join(keys, keys.columns, "semi"))
    return found


def _own_lost(lake: Lake, inputs: DateInputs, shape: Shape) -> list[pl.DataFrame]:
    dropped = [each for each in inputs.reader.corrections if each.erased or each.discard]
    reader = DateReader(lake, inputs.reader.partition, inputs.reader.contract)
    return lenders.left_out(reader, inputs.files, dropped, shape)


def _reach(links: pl.DataFrame) -> tuple[str, str]:
    """The positions between which a change can matter to a borrower."""
    first = chain.anchors(links)
    since = "" if first["borrows"].any() else first["position"].min()
    return str(since or ""), str(links.filter("borrows")["position"].max() or "")


def _is_doubtful(key: Sequence[str], logs: Mapping[str, ChangeLog]) -> pl.Expr:
    """A stored row between two of ours, if it has borrowed too: it could not see the first."""
    spans = {at: log.second_hand for at, log in logs.items() if log.second_hand}
    low, high = (
        pl.col("partition").replace_strict(
            {at: span[end] for at, span in spans.items()}, default=None, return_dtype=pl.String
        )
        for end in (0, 1)
    )
    is_own_change = (pl.col("origin") == OWN).any().over(*key, "position")
    has_borrowed = pl.col("position").is_between(low, high).fill_null(False)
    return chain.between_own(key) & has_borrowed & ~is_own_change


def _values(
    links: pl.DataFrame,
    stored: lenders.Stored,
    names: Sequence[str],
    selection: Selection,
    shape: Shape,
) -> dict[str, pl.Series]:
    """Of the stored rows, only those that lend are read."""
    lending = chain.anchors(links).filter("is_row", origin=STORED)
    parts = list(stored.values(lending, names)) if names else []
    values = {name: links[str(number)] for number, name in enumerate(names)}
    for number, name in enumerate(names if parts else ()):
        found = pl.concat(part.select("at", str(number)) for part in parts).sort("at")
        typed = lossless(found[str(number)], selection.source.schema[name], shape.timezone)
        if typed is None:
            raise DataFault(f'the stored values of "{name}" do not fit its type; declare that')
        values[name] = patched(values[name], found["at"], typed)
    return values


def _joined(by_shard: Iterable[list[pl.DataFrame]]) -> pl.DataFrame:
    return pl.concat(frame for frames in by_shard for frame in frames)
