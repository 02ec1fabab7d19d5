"""Rows that were not published, with their original values as text and the reasons."""

from collections.abc import Callable
from datetime import UTC, date, datetime

import polars as pl

from dq.core.columns import column
from dq.core.executor import in_threads
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.tables.deferring import Deferring
from dq.lake.tables.retries import despite_failures, until_committed
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import Change, DataFile, Files, Types, scan_all

RULES = "DataQualityRulesFail"
REASONS = "_dq_reasons"
STATUS = "_dq_status"
ATTEMPT = "_dq_attempt"
FILE = "_dq_source_file"
ROW = "_dq_source_row"
RECORD = "_dq_record"
CLOSED_BY = "_dq_closed_by"
CLOSED_AT = "_dq_closed_at"
DATE = "_dq_date"  # Not stored: `scan` adds it.
OWN_COLUMNS: Types = {
    STATUS: pl.String(),
    ATTEMPT: pl.Int64(),
    FILE: pl.String(),
    ROW: pl.Int64(),
    RULES: pl.List(pl.String),
    REASONS: pl.List(pl.String),
    RECORD: pl.String(),
    CLOSED_BY: pl.Int64(),
    CLOSED_AT: pl.Datetime("us", "UTC"),
}
OPEN = pl.col(STATUS).is_in(["failed", "held"])
OUTDATED = "outdated"  # It failed in a snapshot that is not the latest, and opens if that is again.
CURRENT = pl.col(CLOSED_BY).is_null()  # Not closed: what the date's counts refer to.


def entries(rows: pl.DataFrame, status: str, attempt: int) -> pl.DataFrame:
    """Users' columns as text and some of ours, completed to what the table holds."""
    given = {STATUS: status, ATTEMPT: attempt}
    absent = {name: dtype for name, dtype in OWN_COLUMNS.items() if name not in rows.columns}
    rows = rows.with_columns(pl.lit(given.get(n), dtype).alias(n) for n, dtype in absent.items())
    return rows.select(pl.exclude(list(OWN_COLUMNS)), pl.col(list(OWN_COLUMNS)))


def is_cell(name: str) -> bool:
    """Whether a column is one of the records' own."""
    return name not in (*OWN_COLUMNS, DATE)


def cells_of(rows: pl.DataFrame) -> pl.DataFrame:
    """The records' own columns. If they have none, an empty one stands in."""
    own = [values for values in rows if is_cell(values.name)]
    return pl.DataFrame(own or [pl.Series(dtype=pl.String).clear(rows.height)])


def erased(rows: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    """A current row leaves its place behind, so that its date's counts still hold."""
    places = entries(rows.filter(mask, CURRENT).select(ATTEMPT, FILE, ROW), "erased", 0)
    return pl.concat([rows.filter(~mask), places], how="diagonal")


def _digests(types: Types) -> tuple[pl.Expr, pl.Expr]:
    """Of a row's record, and of that with its verdict."""
    record = pl.struct(*(column(name) for name in types if is_cell(name)), FILE, ROW, RECORD)
    status, why = pl.col(STATUS).replace(OUTDATED, "failed"), pl.col(RULES, REASONS).list.join("\n")
    return record.hash(), pl.struct(record.hash().alias(RECORD), status, why).hash()


class Quarantine:
    def __init__(self, table: Deferring) -> None:
        self.table = table

    def decided(self, partition: Partition, outcome: str) -> int:
        """The date's last attempt of this outcome whose rows are in the table, or 0."""
        return self.table.marker(f"dq:{outcome}:{partition}")

    def stored_as(self, partition: Partition, number: int) -> int:
        """The attempt whose number an attempt's rows bear: an earlier one, if they are the same."""
        for outcome in ("published", "blocked"):
            if self.decided(partition, outcome) == number:
                return self.table.marker(f"dq:{outcome}-rows:{partition}") or number
        return number

    def open(self, attempt: Attempt, files: Files, staging: Staging, repeats: bool = False) -> None:
        """Add a decided attempt's rows and close those that it replaces, in one commit.

        If it `repeats` a delivery, a record that it has again leaves no closed copy, and if all
        of its rows are as before, the earlier ones stand for them.
        """
        partition = attempt.partition
        outcome = "blocked" if attempt.holds else "published"
        before = self.stored_as(partition, self.decided(partition, outcome))
        if outcome == "published":  # A retraction publishes nothing in the date's place.
            replaced = CURRENT & (pl.col(ATTEMPT) < attempt.number)
        else:
            replaced = CURRENT & (pl.col(ATTEMPT) == before)
        old = self.holding(replaced, self.files_of(partition))
        added, types = self._fitted(files, staging)
        markers, stored = (
            {f"dq:{outcome}:{partition}": attempt.number},
            f"dq:{outcome}-rows:{partition}",
        )
        markers |= {stored: 0} if self.table.marker(stored) else {}
        kept = pl.lit(True)
        if repeats and old and added:
            record, row = _digests(types)
            new = scan_all(added, types, DATE).select(record=record, row=row)
            earlier = scan_all(old, types, DATE).filter(replaced).select(ATTEMPT, row=row)
            now, then = (each.collect(engine="streaming").sort("row") for each in (new, earlier))
            if now["row"].equals(then["row"]) and (then[ATTEMPT] == before).all():
                self.table.commit(Change(markers=markers | {stored: before}))
                return
            kept = ~(replaced & record.is_in(now["record"].implode()))
        closing = {STATUS: "closed", CLOSED_BY: attempt.number, CLOSED_AT: datetime.now(UTC)}
        closed = [
            pl.when(replaced).then(pl.lit(value, OWN_COLUMNS[n])).otherwise(pl.col(n)).alias(n)
            for n, value in closing.items()
        ]

        def close(file: DataFile) -> list[DataFile]:
            rows = file.read()
            lacking = (pl.lit(None, t).alias(n) for n, t in types.items() if n not in rows.columns)
            left = rows.with_columns(lacking).filter(kept).with_columns(closed)
            return staging.write(left.select(map(column, rows.columns)), file.partition)

        self.table.commit(Change(added + flat(in_threads(close, old)), old, types, markers))

    def rewrite(
        self,
        chosen: Callable[[], Files],
        rows: Callable[[DataFile], pl.DataFrame],
        staging: Staging,
    ) -> None:
        """Replace the files that are chosen on a fresh snapshot by their new rows."""

        def commit() -> None:
            if old := chosen():
                new = flat([staging.write(rows(file), file.partition) for file in old])
                self.table.commit(Change(new, old))

        despite_failures(lambda: until_committed(self.table, commit))

    def files(self, first: date | None = None, last: date | None = None) -> list[DataFile]:
        low, high = str(first or date.min), str(last or date.max)
        return self.table.parts([f for f in self.table.whole_files() if low <= f.date <= high])

    def files_of(self, partition: Partition) -> list[DataFile]:
        return self.table.files_of(partition)

    def rows_of(self, partition: Partition) -> pl.LazyFrame:
        return scan_all(self.files_of(partition), self.table.types() or OWN_COLUMNS, DATE)

    def holding(self, condition: pl.Expr, files: Files) -> list[DataFile]:
        found = pl.collect_all(file.scan().select(condition.any()) for file in files)
        return [file for file, any_row in zip(files, found, strict=True) if any_row.item()]

    def scan(self, first: date | None = None, last: date | None = None) -> pl.LazyFrame:
        """Rows of every status, with their date as `_dq_date`."""
        types = self.table.types() or OWN_COLUMNS
        return scan_all(self.files(first, last), types, "_dq_date")

    def backlog(self, first: date | None = None, last: date | None = None) -> pl.DataFrame:
        """Open rows by `dt`, `status` and `reason`. A row counts under each of its reasons."""
        rows = (
            self.scan(first, last).filter(OPEN).select(dt="_dq_date", status=STATUS, reason=RULES)
        )
        held = pl.lit(["held: its date is blocked"])
        reasons = pl.when(pl.col("status") == "held").then(held).otherwise("reason")
        counted = rows.group_by("dt", "status", "reason").len("rows")
        counted = counted.with_columns(reason=reasons).explode("reason")
        totals = counted.group_by("dt", "status", "reason").agg(pl.col("rows").sum())
        ordered = totals.sort("dt", "rows", "reason", descending=[False, True, False])
        return ordered.collect(engine="streaming")

    def _fitted(self, files: Files, staging: Staging) -> tuple[list[DataFile], Types]:
        """The table's columns with the files' new ones. Delta tells no two names by case alone."""
        theirs = {name.lower(): name for name in self.table.types() if name not in OWN_COLUMNS}
        fitted = []
        for file in files:
            names = [name for name in file.scan().collect_schema() if name not in OWN_COLUMNS]
            recased = {n: known for n in names if (known := theirs.setdefault(n.lower(), n)) != n}
            fitted += (
                staging.write(file.read().rename(recased), file.partition) if recased else [file]
            )
        return fitted, {**dict.fromkeys(theirs.values(), pl.String()), **OWN_COLUMNS}
