"""Remembers the keys of small stored files, so that a backfill does not open each for every date.

Bounds cannot tell random keys apart, and opening a small file costs far more than its rows do.
"""

from dataclasses import dataclass, field
from itertools import accumulate

import polars as pl

from dq.core.executor import in_threads
from dq.lake.merge.ranks import key_names, ranks
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files, rows_in

FEW_FILES = 3
SMALL_FILE_ROWS = 50_000
SMALL_DATE_ROWS = 1_000_000
MOST_KEYS = 10_000_000  # 8 bytes each.


@dataclass
class KeyIndex:
    _hashes: dict[DataFile, pl.Series] = field(default_factory=dict)  # A file never changes.
    _key_types: list[pl.DataType] = field(default_factory=list)

    def sharing(self, files: Files, new: Files, shape: Shape) -> list[DataFile]:
        """The files, less the small ones that have no key in common with the new ones."""
        small = [file for file in files if file.rows <= SMALL_FILE_ROWS]
        if len(small) <= FEW_FILES or rows_in(new) > SMALL_DATE_ROWS:
            return list(files)
        if (key_types := [shape.types[name] for name in shape.key]) != self._key_types:
            self._hashes, self._key_types = {}, key_types
        if not (known := self._of(small, shape)):
            return list(files)
        ends = pl.Series([len(hashes) for hashes in known.values()]).cum_sum()
        hits = pl.concat(known.values()).is_in(hashed(new, shape).implode()).arg_true()
        indexed = list(known)
        shared = {indexed[index] for index in ends.search_sorted(hits, "right").unique()}
        return [file for file in files if file not in known or file in shared]

    def _of(self, files: Files, shape: Shape) -> dict[DataFile, pl.Series]:
        """For as many of these files as there is room for. All others are forgotten."""
        totals = accumulate(file.rows for file in files)
        kept = [file for file, total in zip(files, totals, strict=True) if total <= MOST_KEYS]
        self._hashes = {f: self._hashes[f] for f in kept if f in self._hashes}
        unread = [file for file in kept if file not in self._hashes]
        self._hashes.update(in_threads(lambda file: (file, hashed([file], shape)), unread))
        return self._hashes


def hashed(files: Files, shape: Shape) -> pl.Series:
    return ranks(files, shape).select(key_names(shape)).collect().hash_rows()
