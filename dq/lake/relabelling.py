"""Gives partitions other ids in the tables. No row changes, and any step may be repeated.

The new ids get the markers first and the old ones lose them last, so every row counts throughout.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from dq.lake import Lake, versions
from dq.lake.curated import VERSIONS
from dq.lake.tables.by_partition import ByPartition
from dq.lake.tables.retries import until_committed
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import Change

Ids = Mapping[str, str]  # The new one for each old one.


def copy_markers(lake: Lake, ids: Ids) -> None:
    def commit(table: ByPartition) -> None:
        markers = {
            kind + new: max(number, table.marker(kind + new))
            for old, new in ids.items()
            for kind, number in table.markers_of(old).items()
        }
        if markers:
            table.commit(Change(markers=markers, changes_rows=False))

    for table in lake.tables:
        until_committed(table, partial(commit, table))


def move_rows(lake: Lake, ids: Ids) -> None:
    def has_moved(table: ByPartition, staging: Staging) -> bool:
        if old := [file for each in ids for file in table.files_of(each)]:
            new = [staging.write(rows, ids[f.partition]) for f in old for _, rows in f.slices()]
            relied_on = {VERSIONS: kept.version or 0} if table is curated else {}
            table.commit(Change(flat(new), old, markers=relied_on))
        return bool(old)

    (curated, kept, failed), shape = lake.tables, lake.built_shape()
    with lake.workspace("erase") as staging:
        steps = {
            kept: versions.bounding_keys(staging, shape),
            curated: replace(staging, key=shape.key),
            failed: staging,
        }
        # A run may just have displaced one of the rows to versions.
        while sum(until_committed(t, partial(has_moved, t, s)) for t, s in steps.items()):
            pass


def drop_markers(lake: Lake, ids: Ids) -> None:
    def commit(table: ByPartition) -> None:
        if markers := {kind + old: 0 for old in ids for kind in table.markers_of(old)}:
            table.commit(Change(markers=markers, changes_rows=False))
        table.purge_markers()

    for table in lake.tables:
        until_committed(table, partial(commit, table))
