"""Plans the MERGE of one date: which files curated gains and loses, and which rows are displaced.

Each key's best version, by (order_by, date), wins it. Curated holds the winners that are rows.
Every other row of a published date is in versions, and so is every delete. Only files that hold a
contested key are rewritten, or get a deletion vector.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from dq.core.partition import date_of
from dq.lake import versions
from dq.lake.merge.key_index import KeyIndex
from dq.lake.merge.planner import Merge, Planner, Update, version_rows
from dq.lake.merge.ranks import Side, compared, key_names, newest, order_names, rows_by_file
from dq.lake.shape import Shape
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import DataFile, Files, overlapping, reaching, rows_in
from dq.lake.versions import DELETE, ROW, VersionReader

IS_ROW, NEW_IS_ROW = pl.col("kind") == ROW, pl.col("new_kind").eq_missing(ROW)
HAS_NEW = pl.col("new_kind").is_not_null()


@dataclass(frozen=True)
class Fallbacks:
    """What becomes of the keys that an earlier attempt had won, and this one may not."""

    beaten: Sequence[pl.DataFrame] = ()  # The new versions that lose to one in versions.
    restored: Files = ()
    overtaken: int = 0  # Keys in curated that it has again, but no longer as a winning row,
    deleted: int = 0  # and those of them that leave curated.
    revived: int = 0
    outranked: int = 0


@dataclass(frozen=True)
class MergePlanner(Planner):
    index: KeyIndex
    has_deletes: bool  # Whether any partition has had one.
    uses_vectors: bool
    # From whole files of curated and of versions to their partitions' parts.
    parts: Callable[[Files], list[DataFile]]
    parts_kept: Callable[[Files], list[DataFile]]

    def plan(self, update: Update, stored: Files, kept: Files) -> Merge:
        """`stored` are curated's whole files and `kept` are the versions table's."""
        shape, own, incoming = self.shape, update.own, [*update.new, *update.deletes]
        passed, stays = rows_in(update.passed), update.rows_before - update.withdrawn
        rivals = self._rivals(stored, incoming) if shape.key else []
        deletes = [f for f in kept if self.has_deletes and not versions.has_only_rows(f)]
        near = self.parts_kept([file for file in deletes if file.date == date_of(self.partition)])
        undone = [file for file in near if file.partition == self.partition]
        kept = self.of_others(self.parts_kept(overlapping(kept, own + undone, shape.key)))
        if not (rivals or kept or deletes or update.deletes):
            return Merge(update.new, own, published=passed, added=passed - stays, replaced=stays)

        wins = HAS_NEW & beats_rival(self.partition, shape)
        met = self._compared(against, Side(rivals), Side(incoming))
        earlier = self._deletes_near(deletes, incoming)
        losers = [met.filter(~wins)]
        if earlier.files:
            losers.append(self._compared(against, earlier, Side(incoming)).filter(~wins))
        reopening = own if kept or update.deletes else []
        fell = Fallbacks()
        if reopening or undone:
            fell = self._fallbacks(self._reopened(reopening, undone, incoming, stored), kept, wins)

        unseated = met.filter(wins)
        places = ["new_file", "new_row", "new_kind"]
        beaten = pl.concat([rows[places] for rows in (*losers, *fell.beaten)]).unique()
        rows_beaten = beaten.filter(NEW_IS_ROW)
        lost, gone = rows_by_file(incoming, rows_beaten, "new_"), rows_by_file(rivals, unseated)
        rest, displaced = self._split(lost, gone)

        published, updated = passed - rows_beaten.height, int((unseated["new_kind"] == ROW).sum())
        replaced = stays - fell.overtaken + updated
        return Merge(
            add=[*(file for file in update.new if file not in lost), *rest, *fell.restored],
            remove=own + list(gone),
            displaced=displaced + self._as_versions(update.deletes),
            published=published,
            deletes=rows_in(update.deletes) - int((beaten["new_kind"] == DELETE).sum()),
            added=published - replaced,
            replaced=replaced,
            revived=fell.revived,
            outranked=fell.outranked,
            deleted=unseated.height - updated + fell.deleted,
        )

    def _fallbacks(self, reopened: pl.DataFrame, kept: Files, wins: pl.Expr) -> "Fallbacks":
        keys = key_names(self.shape)
        best = newest(reopened.select(keys), self.live(kept), self.shape, self.staging.executor)
        found = reopened.join(best, on=keys, how="left")
        falls_back = pl.col("kind").is_not_null() & ~wins
        restored = found.filter(falls_back & IS_ROW)
        overtaken = found.filter("was_row", HAS_NEW, falls_back | ~NEW_IS_ROW)
        revived = restored.filter(~pl.col("was_row"))
        return Fallbacks(
            beaten=[found.filter(falls_back)],
            restored=self._restored(rows_by_file(kept, restored)),
            overtaken=overtaken.height,
            deleted=overtaken.filter(~(falls_back & IS_ROW)).height,
            revived=revived.height,
            outranked=revived.filter(HAS_NEW).height,
        )

    def _rivals(self, stored: Files, incoming: Files) -> list[DataFile]:
        """Other partitions' files that may have one of the new keys."""
        near, day = overlapping(stored, incoming, self.shape.key), date_of(self.partition)
        own_date = self.of_others(self.parts([file for file in near if file.date == day]))
        others = own_date + [file for file in near if file.date != day]
        sharing = self.index.sharing(others, incoming, self.shape)
        rest = self.parts([file for file in sharing if file.date != day])
        return [file for file in sharing if file.date == day] + rest

    def _compared(self, compare: Callable[..., pl.DataFrame], *sides: Side) -> pl.DataFrame:
        """Nothing is read if the first side is empty."""
        sides = sides if sides[0].files else (Side(),) * len(sides)
        return compared(partial(compare, self.shape), sides, self.shape, self.staging.executor)

    def _deletes_near(self, deletes: Files, new: Files) -> Side:
        """Other dates' deletes that may beat a new version. For a feed in order there are none."""
        files, order_by = overlapping(deletes, new, self.shape.key), self.shape.order_by
        if order_by:
            near = self.of_others(self.parts_kept(reaching(files, new, order_by[0])))
        else:
            later = self.parts_kept([f for f in files if f.date >= date_of(self.partition)])
            near = [file for file in later if file.partition > self.partition]
        return self.live(near, ~IS_ROW)

    def _reopened(self, own: Files, undone: Files, incoming: Files, stored: Files) -> pl.DataFrame:
        """The keys that an earlier attempt may have won for the date, and this one may not."""
        found = [self._compared(weakened, Side(own), Side(incoming))]
        if undone:
            deleted = Side(undone, self.reader.scan, pl.col("kind") == DELETE)
            present = Side(overlapping(stored, undone, self.shape.key))
            found.append(self._compared(still_absent, deleted, present, Side(incoming)))
        return pl.concat(found)

    def _split(
        self, new: dict[DataFile, pl.Series], stored: dict[DataFile, pl.Series]
    ) -> tuple[list[DataFile], list[DataFile]]:
        shape, staging = self.shape, self.staging
        parts = [
            (file, rows, self.attempt_of(file.partition), self.uses_vectors and file in stored)
            for file, rows in (new | stored).items()
        ]
        splits = list(staging.executor.map(lambda part: split(*part, shape, staging), parts))
        displaced = versions.bounding_keys(staging, shape).combine(flat([d for _, d in splits]))
        return flat([rest for rest, _ in splits]), displaced

    def _restored(self, returning: dict[DataFile, pl.Series]) -> list[DataFile]:
        work = partial(restore, self.reader, self.staging)
        return flat(list(self.staging.executor.map(work, list(returning.items()))))

    def _as_versions(self, deletes: Files) -> list[DataFile]:
        shape, staging, attempt = self.shape, self.staging, self.attempt
        written = staging.executor.map(
            lambda file: versions.write(file.read(), file.partition, shape, staging, attempt),
            deletes,
        )
        return flat(list(written))


def mine(new: pl.LazyFrame, shape: Shape) -> pl.LazyFrame:
    ours = pl.col("file", "row", "kind", *order_names(shape))
    return new.select(*key_names(shape), ours.name.prefix("new_"))


def against(shape: Shape, rivals: pl.LazyFrame, new: pl.LazyFrame) -> pl.DataFrame:
    """Other dates' versions, each beside the new one that has its key."""
    keys = key_names(shape)
    return rivals.join(mine(new, shape), on=keys).drop(keys).collect(engine="streaming")


def weakened(shape: Shape, own: pl.LazyFrame, new: pl.LazyFrame) -> pl.DataFrame:
    """The date's keys in curated that it has again with a lower order, deletes, or lacks."""
    keys, order = key_names(shape), order_names(shape)
    both = own.select(*keys, *order).join(mine(new, shape), on=keys, how="left")
    weaker = both.filter(~NEW_IS_ROW | ~outranks(shape, pl.lit(True))).drop(order)
    return weaker.with_columns(was_row=True).collect(engine="streaming")


def still_absent(
    shape: Shape, deleted: pl.LazyFrame, stored: pl.LazyFrame, new: pl.LazyFrame
) -> pl.DataFrame:
    """The keys that the date has deleted, if curated lacks them."""
    keys = key_names(shape)
    absent = deleted.select(keys).unique().join(stored, on=keys, how="anti")
    both = absent.join(mine(new, shape), on=keys, how="left")
    return both.with_columns(was_row=False).collect(engine="streaming")


def outranks(shape: Shape, in_a_tie: pl.Expr) -> pl.Expr:
    """Whether the new version's order_by is the greater, column by column."""
    for name in reversed(order_names(shape)):
        new, other = pl.col(f"new_{name}"), pl.col(name)
        in_a_tie = (new > other) | ((new == other) & in_a_tie)
    return in_a_tie


def beats_rival(partition: str, shape: Shape) -> pl.Expr:
    return outranks(shape, pl.col("partition") < partition)


def split(
    file: DataFile,
    positions: pl.Series,
    attempt: int,
    by_vector: bool,
    shape: Shape,
    staging: Staging,
) -> tuple[list[DataFile], list[DataFile]]:
    """A file's rows that stay, and those that go to versions."""
    write = partial(versions.write, partition=file.partition, shape=shape, staging=staging)
    if by_vector and len(positions) < file.rows and shape.fits(file.scan().collect_schema()):
        displaced = flat([write(rows, attempt=attempt) for rows in file.at(positions)])
        return [file.without(positions)], displaced
    staying, leaving = [], []
    for found, mask in file.parted(positions):
        rows = shape.conform(found)
        staying += staging.like(file).write(rows.filter(~mask), file.partition)
        leaving += write(rows.filter(mask), attempt=attempt)
    return staying, leaving


def restore(
    reader: VersionReader, staging: Staging, rows: tuple[DataFile, pl.Series]
) -> list[DataFile]:
    return staging.write(version_rows(reader, *rows), rows[0].partition)
