"""Tidies a dataset's tables. Every step is a compare-and-swap, so runs may go on meanwhile."""

import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

import polars as pl

from dq import storage
from dq.config import Project
from dq.config.branch import PARTITION, quarantines_of
from dq.config.dataset import Retention
from dq.core.partition import Partition, from_numbered
from dq.lake import quality, quarantine, versions
from dq.lake.lake import Lake
from dq.lake.shape import Shape
from dq.lake.summaries import summarise
from dq.lake.tables.delta.delta_table import Delta
from dq.lake.tables.retries import until_committed
from dq.lake.tables.staging import Staging, flat, groups
from dq.lake.tables.table import PARTITION_ID, Branching, Change, DataFile, Table, rows_in
from dq.lake.versions import VersionReader

SMALL_FILE = 4 * 1024 * 1024
COMPACTED_FILE = 16 * 1024 * 1024


@dataclass
class Maintained:
    staging_cleared: int = 0
    quarantine_rows_expired: int = 0
    versions_expired: int = 0
    branches_expired: int = 0
    files_compacted: int = 0
    files_vacuumed: int = 0


def maintain(lake: Lake, older_than: timedelta | None = None) -> Maintained:
    """`older_than` stands in for the dataset's retention periods and its `stuck_after`."""
    dataset, done = lake.dataset, Maintained()
    periods = dataset.stuck_after, dataset.retention.quarantine, dataset.retention.files
    stuck, closed, unused = periods if older_than is None else [older_than] * 3
    now = datetime.now(UTC)
    lake.require_in_step()
    lake.ledger.take_format()
    done.staging_cleared = clear_staging(lake, now - stuck)

    with lake.workspace("maintain") as staging:
        done.quarantine_rows_expired = expire_closed(lake.quarantine.table, now - closed, staging)
        lake.curated.table.refresh()
        staging = replace(staging, key=lake.built_shape().key)
        done.versions_expired = expire_versions(lake, staging)
        done.files_compacted = compact_versions(lake, staging)
        kept = dataset.retention.branches if older_than is None else older_than
        done.branches_expired = expire_branches(lake.curated.table.stored, kept)
        for table in (lake.curated.table, lake.quarantine.table, lake.versions.table):
            if table is not lake.versions.table:
                done.files_compacted += compact(table.stored, staging, dataset.deletion_vectors)
            done.files_vacuumed += until_committed(table, partial(table.vacuum, unused))
        quality.rewrite(lake)
        for name in quality.TABLES:
            shared = quality.table_of(dataset, name)
            done.files_vacuumed += until_committed(shared, partial(shared.vacuum, unused))
    summarise(lake)
    return done


def maintain_branches(project: Project, older_than: timedelta | None) -> dict[str, Maintained]:
    """The quarantines that `dq wap` fills, by table. The tables are their writers' to tidy."""
    periods, done = Retention(), {}
    closed, unused = (periods.quarantine, periods.files) if older_than is None else [older_than] * 2
    for name, url in quarantines_of(project).items():
        table = Delta(url, PARTITION)
        staging = Staging(storage.join(project.lake, "staging", f"@maintain-{uuid.uuid4()}"))
        try:
            expired = expire_closed(table, datetime.now(UTC) - closed, staging)
        finally:
            staging.clear()
        vacuumed = until_committed(table, partial(table.vacuum, unused))
        done[name] = Maintained(quarantine_rows_expired=expired, files_vacuumed=vacuumed)
    return done


def expire_closed(table: Table, cutoff: datetime, staging: Staging) -> int:
    expired = (pl.col(quarantine.CLOSED_AT) < cutoff).fill_null(False)
    return delete(table, lambda _: expired, staging)


def expire_branches(table: Table, older_than: timedelta) -> int:
    if not isinstance(table, Branching):
        return 0
    return until_committed(table, partial(table.expire_branches, older_than))


def expire_versions(lake: Lake, staging: Staging) -> int:
    return delete(lake.versions.table, lambda file: dead(lake, file), staging)


def dead(lake: Lake, file: DataFile) -> pl.Expr:
    """A date's published attempt only rises, so what lies below it never counts again."""
    return pl.col(versions.ATTEMPT) < lake.curated.published_attempt(file.partition)


def delete(table: Table, condition: Callable[[DataFile], pl.Expr], staging: Staging) -> int:
    def work() -> int:
        old = [f for f in table.files() if f.scan().select(condition(f).any()).collect().item()]
        new = [
            part
            for file in old
            for part in staging.write(file.read().filter(~condition(file)), file.partition)
        ]
        if old:
            table.commit(Change(new, old))
        return rows_in(old) - rows_in(new)

    return until_committed(table, work)


def compact(table: Table, staging: Staging, keeps_vectors: bool = False) -> int:
    """Join small files, and write anew those that have lost most of their rows to a vector."""

    def is_worn(file: DataFile) -> bool:
        return bool(file.vector and (file.vector.rows > file.rows or not keeps_vectors))

    def work() -> int:
        files = sorted(table.files([PARTITION_ID]), key=lambda f: f.bounds.get(PARTITION_ID, ()))
        grouped = list(groups(files, SMALL_FILE, COMPACTED_FILE))
        small = [group for group in grouped if len(group) > 1]
        worn = [group[0] for group in grouped if len(group) == 1 and is_worn(group[0])]
        if old := flat([*small, worn]):
            new = flat([*map(staging.join, small), *map(staging.rewrite, worn)])
            table.commit(Change(new, old, changes_rows=False))
        return len(old)

    return until_committed(table, work)


def compact_versions(lake: Lake, staging: Staging) -> int:
    """Files of different times have different columns, so each first takes today's."""
    table = lake.versions.table

    def conformed(file: DataFile, reader: VersionReader) -> pl.DataFrame:
        rows = reader.conform(file.read(), file.partition)
        own = pl.lit(file.partition).alias(PARTITION_ID)
        return rows.with_columns(own) if file.partition != file.date else rows

    def work() -> int:
        lake.curated.table.refresh()
        shape = lake.built_shape()
        reader, new, by_kind = lake.versions.reader(shape), [], defaultdict(list)
        for file in table.whole_files():
            by_kind[joins_with(lake, file, shape)].append(file)
        alike = (files for kind, files in by_kind.items() if kind is not None)
        small = [g for files in alike for g in groups(files, SMALL_FILE, COMPACTED_FILE) if g[1:]]
        for group in small:
            rows = pl.concat([conformed(f, reader) for f in table.parts(group)], how="diagonal")
            new += versions.write(rows, group[0].date, shape, staging)
        if old := flat(small):
            table.commit(replace(lake.versions.change(new, old, shape), changes_rows=False))
        return len(old)

    return until_committed(table, work)


def joins_with(lake: Lake, file: DataFile, shape: Shape) -> bool | None:
    """Rows if True, and deletes if False, which stay apart so that a MERGE finds them quickly.

    An attempt that has not landed may have written columns that the schema lacks as yet.
    """
    rows = file.scan_stored()
    columns, parts = rows.collect_schema(), lake.versions.table.parts([file])
    numbers = {part.partition: lake.curated.published_attempt(part.partition) for part in parts}
    ids = (
        pl.col(PARTITION_ID).fill_null(file.date) if PARTITION_ID in columns else pl.lit(file.date)
    )
    landed = pl.col(versions.ATTEMPT) <= ids.replace_strict(numbers, return_dtype=pl.Int64)
    is_row = versions.kind_in(columns) == versions.ROW
    found = rows.select(landed=landed.all(), every=is_row.all(), some=is_row.any()).collect()
    has_landed, only_rows, any_row = found.row(0)
    own = {*versions.stored_names(shape).values(), versions.ATTEMPT, versions.KIND, PARTITION_ID}
    return only_rows if has_landed and (only_rows or not any_row and own >= set(columns)) else None


def clear_staging(lake: Lake, cutoff: datetime, spare_workspaces: bool = True) -> int:
    """Finish the attempts that have landed, and delete the files of those that never will."""
    area = lake.dataset.url_in("staging")
    store, cleared = storage.at(area), 0
    for name in store.children(area):
        folder = storage.join(area, name)
        if from_numbered(name):
            attempt = lake.ledger.named(name)
            is_over = not attempt or end_attempt(lake, attempt.partition, attempt.number, cutoff)
        else:  # A workspace.
            oldest = min(cutoff, datetime.now(UTC) - lake.dataset.stuck_after)
            touched = max((file.modified for file in store.walk(folder)), default=oldest)
            is_over = touched < oldest or not spare_workspaces
        if is_over:
            store.delete_folder(folder)
            cleared += 1
    return cleared


def end_attempt(lake: Lake, partition: Partition, number: int, cutoff: datetime) -> bool:
    """Make sure that nothing needs an attempt's staged files, if that can be done."""
    lake.catch_up(partition)
    attempt = lake.ledger.get(partition, number)
    if attempt is None or attempt.state in ("done", "abandoned"):
        return True
    if attempt.started >= cutoff and lake.curated.published_attempt(partition) < number:
        return False
    lake.ledger.fence(attempt)
    lake.curated.table.refresh()
    if lake.curated.table.version is None:  # There is no commit to outrun its own with.
        return not lake.has_set_aside(attempt)
    # It may have looked for the fence just before. Its swap is lost once this one lands.
    until_committed(lake.curated.table, lambda: lake.curated.table.commit(Change()))
    lake.catch_up(partition)
    return True
