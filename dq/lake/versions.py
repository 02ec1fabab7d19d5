"""Passing rows that lost their key to another date, kept in case the winner is withdrawn.

A row counts only while its attempt is its date's published one. So rows can be added before the
curated commit: each is either true already, or becomes true only when that commit lands.
"""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import polars as pl

from dq.columns import column
from dq.lake.staging import Staging, flat
from dq.lake.table import Change, Conflict, DataFile, Table, Types
from dq.parallel import in_threads

ATTEMPT = "_dq_attempt"
VARIANT = re.compile(r"^_dq_as_[0-9a-f]{8}_")


class Versions:
    def __init__(self, table: Table) -> None:
        self.table = table

    def add(self, files: Sequence[DataFile], columns: Types, staging: Staging) -> None:
        """The files hold ATTEMPT and some of these columns."""
        wanted = {**columns, ATTEMPT: pl.Int64()}
        while files:
            self.table.refresh()
            types = dict(self.table.types())
            names = {n: stored_name(n, t, types) for n, t in wanted.items()}
            renamed = flat(in_threads(partial(fitted, names, staging), files))
            types |= {names[name]: dtype for name, dtype in wanted.items()}
            with suppress(Conflict):
                self.table.commit(Change(add=renamed, types=types))
                return


def fitted(names: dict[str, str], staging: Staging, file: DataFile) -> list[DataFile]:
    if all(old == new for old, new in names.items()):
        return [file]
    return staging.write(file.read().rename(names, strict=False), file.partition)


def stored_name(name: str, dtype: pl.DataType, stored: Types) -> str:
    """A column of a new type gets a new name, so that no stored row is ever converted."""
    taken = any(name.casefold() == other.casefold() for other in stored)
    if not taken or stored.get(name) == dtype:
        return name
    return f"_dq_as_{zlib.crc32(f'{name} {dtype}'.encode()):08x}_{name}"


def scan(file: DataFile) -> pl.LazyFrame:
    """A file of versions, with its columns under their own names."""
    rows = file.scan()
    names = rows.collect_schema().names()
    return rows.select(column(name).alias(VARIANT.sub("", name)) for name in names)
