"""A table whose folders are dates, shown as if each hour or file had a folder of its own.

Their rows are told apart by one column, so a date's files can be joined. Nothing above this sees
that column, nor that a file is shared.
"""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import polars as pl

from dq import storage
from dq.config.subject import Subject
from dq.core.executor import in_threads
from dq.core.partition import Partition, date_of, splits_a_date
from dq.lake.tables.date_markers import DateMarkers
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import PARTITION_ID, Change, DataFile, Files, Table, Types, rows_in
from dq.storage.deletion_vector import DamagedVector, Vector

Layout = list[tuple[str, int]]  # A file's partitions, with their rows.


class ByPartition:
    def __init__(self, stored: Table, subject: Subject, name: str = "") -> None:
        """Without a name, the markers all stay in the table, as suits one that is in memory."""
        self.stored, self.url, self._staging = stored, stored.url, subject.url_in("staging")
        self._markers = DateMarkers(stored, name and storage.join(subject.url_in("markers"), name))
        self._layouts: dict[tuple[str, Vector | None], Layout] = {}  # By URL and vector.
        self._bounded: set[str] = set()

    @property
    def version(self) -> int | None:
        return self.stored.version

    def refresh(self) -> None:
        self.stored.refresh()

    def stamp(self) -> str:
        return self.stored.stamp()

    def types(self) -> Types:
        return {name: dtype for name, dtype in self.stored.types().items() if name != PARTITION_ID}

    def files(self, bounded: Sequence[str] = ()) -> list[DataFile]:
        return self.parts(self.whole_files(bounded))

    def files_of(self, partition: Partition | str, bounded: Sequence[str] = ()) -> list[DataFile]:
        day = date_of(wanted := str(partition))
        near = self.parts([file for file in self.whole_files(bounded) if file.date == day])
        return [file for file in near if file.partition == wanted]

    def partitions(self) -> set[Partition]:
        """Those that have rows in a file which can still be read, or whose statistics tell."""
        found = set()
        for file in self.whole_files():
            with suppress(OSError, DamagedVector, pl.exceptions.PolarsError):
                found |= {Partition(part.partition) for part in self.parts([file])}
        return found

    def whole_files(self, bounded: Sequence[str] = ()) -> list[DataFile]:
        """Their `partition` may say only the date. Choose among them, and then ask for `parts`."""
        self._bounded.update(bounded)
        return self.stored.files([*bounded, PARTITION_ID] if self._is_split() else bounded)

    def parts(self, files: Files) -> list[DataFile]:
        """A file is read for this only if its statistics do not tell."""
        if not self._is_split():
            return list(files)
        unknown = [file for file in files if (file.url, file.vector) not in self._layouts]
        self._layouts.update(
            zip(((f.url, f.vector) for f in unknown), in_threads(_layout, unknown), strict=True)
        )
        return [
            replace(
                file,
                partition=partition,
                rows=rows,
                size=file.size * rows // max(file.rows, 1),
                is_shared=rows < file.rows,
            )
            for file in files
            for partition, rows in self._layouts[file.url, file.vector]
        ]

    def marker(self, name: str) -> int:
        return self._markers.get(name)

    def markers_of(self, partition: str) -> dict[str, int]:
        """Of an hour or a file, by what stands before its id in their names."""
        return self._markers.of_partition(partition)

    def purge_markers(self) -> None:
        self._markers.vacuum(None)

    def altered_by_others(self) -> set[str]:
        days = self.stored.altered_by_others()
        split = {day: self._markers.partitions_on(day) for day in days}
        stored = self.parts(
            [file for file in self.whole_files() if file.date in days] if days else ()
        )
        return {each for day in days for each in split[day] or [day]} | {
            f.partition for f in stored
        }

    def require_constraints(self, files: Files, types: Types, renames: Mapping[str, str]) -> None:
        self.stored.require_constraints(files, types, renames)

    def commit(self, change: Change) -> int:
        """A shared file that loses some of its partitions is written anew with the others.

        If one of them has a new vector, the file stays, with one vector for all that it loses.
        """
        staging, leaving, marked = self._workspace(), defaultdict(list), defaultdict(list)
        for file in change.remove:
            leaving[file.url].append(file)
        for file in (file for file in change.add if file.is_shared):
            marked[file.url].append(file)
        shared = [parts for parts in leaving.values() if parts[0].is_shared]
        whole = {file.url: file for file in self.stored.files()} if shared else {}

        def rest_of(parts: Files) -> list[DataFile]:
            file = whole[parts[0].url]
            if file.url in marked:
                return [_with_one_vector(file, parts, marked[file.url])]
            return _rest(file, parts, staging)

        try:
            rest = in_threads(rest_of, shared)
            return self.stored.commit(
                replace(
                    change,
                    add=[*(file for file in change.add if not file.is_shared), *flat(rest)],
                    remove=[whole.get(url, parts[0]) for url, parts in leaving.items()],
                    types=self.stored_types(change.types, change.add),
                    markers=self._markers.folded(change.markers),
                )
            )
        finally:
            if shared:
                staging.clear()

    def stored_types(self, types: Types | None, new: Files) -> Types | None:
        """The table gains the column with its first hour or file."""
        if self._is_split() or any(splits_a_date(file.partition) for file in new):
            return {**(self.types() if types is None else types), PARTITION_ID: pl.String()}
        return types

    def vacuum(self, older_than: timedelta) -> int:
        return self._markers.vacuum(older_than) + self.stored.vacuum(older_than)

    def purge(self) -> None:
        """The rows in a vector still have their values, so its file is written anew."""
        if marked := [file for file in self.stored.files() if file.vector]:
            staging = self._workspace()
            try:
                new = flat(in_threads(staging.rewrite, marked))
                self.stored.commit(Change(new, marked, changes_rows=False))
            finally:
                staging.clear()
        self.stored.purge()

    def _workspace(self) -> Staging:
        return Staging(storage.join(self._staging, f"parts-{uuid.uuid4()}"), list(self._bounded))

    def _is_split(self) -> bool:
        return PARTITION_ID in self.stored.types()


def _layout(file: DataFile) -> Layout:
    if splits_a_date(file.partition):  # It is staged.
        return [(file.partition, file.rows)]
    if file.is_ours and (span := file.bounds.get(PARTITION_ID)) and span[0] == span[1]:
        return [(span[0], file.rows)]
    if PARTITION_ID not in (rows := file.scan_stored()).collect_schema():
        return [(file.partition, file.rows)]
    ids = pl.col(PARTITION_ID).fill_null(file.partition)
    return rows.group_by(ids).len().sort(PARTITION_ID).collect().rows()


def _rest(file: DataFile, leaving: Files, staging: Staging) -> list[DataFile]:
    if sum(part.rows for part in leaving) == file.rows:
        return []
    ids = pl.col(PARTITION_ID).fill_null(file.partition)
    rows = file.scan_stored().filter(~ids.is_in([part.partition for part in leaving]))
    return staging.like(file).write(rows.collect(), file.partition)


def _with_one_vector(file: DataFile, leaving: Files, marked: Files) -> DataFile:
    staying = {part.partition for part in marked}
    gone = [
        part.without(pl.int_range(part.rows, eager=True))
        for part in leaving
        if part.partition not in staying
    ]
    vector = Vector.of(pl.concat(part.vector.positions for part in (*marked, *gone) if part.vector))
    rows = file.rows - rows_in(leaving) + rows_in(marked)
    return replace(file, rows=rows, bounds=marked[0].bounds, vector=vector)
