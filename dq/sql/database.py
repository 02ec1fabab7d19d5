"""Runs translated statements in a DuckDB that can reach nothing but the rows it is handed."""

import os
import re
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import duckdb
import polars as pl

from dq.core.errors import DqError, StorageError
from dq.core.refusals import full_tmpdir
from dq.core.source import Source
from dq.sql import transfer, zones
from dq.sql.errors import SqlError
from dq.sql.kernels import FORMULA, KERNELS, PREFIX, Kernel
from dq.sql.spark_types import duck_name

MEMORY_LIMIT = "2GB"
_LOCKS = ("python_enable_replacements", "enable_external_access")
_CAUSES = {
    "must appear in the GROUP BY": "a selected column is neither grouped nor aggregated",
    "More than one row returned": "a subquery used as a value gave several rows",
    "cannot contain": "an aggregate or window function is not allowed in that clause",
    "cannot be nested": "an aggregate cannot hold another: use a subquery",
    "Overflow": "a number overflowed: cast it to DOUBLE or a wider DECIMAL",
    "Out of Memory": f"it needs more than {MEMORY_LIMIT} of memory",
    "only ASCII": "levenshtein is supported only for ASCII text",
    "index 0": "element_at and split_part count from 1",
    "expression depth": "it is nested too deeply",
    "too long to build": "it builds a text of more than a million characters",
}
_setup = threading.Lock()
# A kernel's exception waits here, under a token that DuckDB carries in its own error's text.
_raised: dict[str, DqError] = {}


@dataclass(frozen=True)
class Statement:
    sql: str
    # The columns read from each table. DuckDB knows both by position: t0, t1 and c0, c1.
    reads: Mapping[str, Sequence[str]]
    output: Sequence[tuple[str, pl.DataType]]


class _Database:
    def __init__(self) -> None:
        self.spill = tempfile.TemporaryDirectory(prefix="dq-sql-")
        self.kernels: set[str] = set()
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "temp_directory": self.spill.name,
                "max_temp_directory_size": "50GB",
                "memory_limit": MEMORY_LIMIT,
            }
        )
        for setting in _LOCKS:
            self.connection.execute(f"SET GLOBAL {setting} = false")
        self.connection.execute("SET lock_configuration = true")

    def cursor(self, sql: str) -> duckdb.DuckDBPyConnection:
        # Kernels cost the import of NumPy and PyArrow, so each waits for its first use.
        for name in set(re.findall(rf"{PREFIX}(\w+)", sql)) & KERNELS.keys() - self.kernels:
            self._register(PREFIX + name, KERNELS[name])
            self.kernels.add(name)
        if FORMULA in sql and FORMULA not in self.kernels:
            self._create(FORMULA, _formula, None, "DOUBLE")
            self.kernels.add(FORMULA)
        return self.connection.cursor()

    def _register(self, name: str, kernel: Kernel) -> None:
        def run(values: Any, settings: Any) -> Any:
            try:
                return kernel.run(pl.Series(values), *settings[0].as_py()).to_arrow()
            except DqError as error:
                _raised[token := uuid.uuid4().hex] = error
                raise RuntimeError(token) from None

        self._create(name, run, [duck_name(kernel.takes), "STRING[]"], duck_name(kernel.gives))

    def _create(self, name: str, run: Any, takes: list[str] | None, gives: str) -> None:
        create: Any = self.connection.create_function
        create(name, run, takes, gives, type="arrow", null_handling="special")


def _formula(*arguments):  # type: ignore[no-untyped-def]  # DuckDB would read annotations.
    from dq.sql import formulas

    steps, *operands = arguments
    return formulas.evaluate(steps[0].as_py(), list(map(pl.Series, operands))).to_arrow()


@cache
def _database(process: int) -> _Database:
    """One for each process, since a connection does not survive a fork."""
    return _Database()


@contextmanager
def session(sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection for one statement. DuckDB's errors quote values, so they become the detail."""
    with _setup:
        cursor = _database(os.getpid()).cursor(sql)
    try:
        yield cursor
    except (duckdb.Error, OSError, pl.exceptions.PolarsError) as error:
        text = str(error)
        for token in re.findall("[0-9a-f]{32}", text):
            if token in _raised:
                raise _raised.pop(token) from None
        if full := full_tmpdir(error, tempfile.gettempdir()):
            raise StorageError(full) from None
        cause = next((cause for sign, cause in _CAUSES.items() if sign in text), None)
        raise SqlError(f"the SQL failed: {cause or 'check its types and ranges'}", text) from None
    finally:
        cursor.close()


def on_frame(sql: str, frame: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """A statement that gives a row for each of the frame's, which it knows as t0."""
    sql = zones.filled(sql, now)
    with session(sql) as cursor, transfer.Watch(cursor.interrupt, frame.height):
        cursor.register("t0", transfer.SourceStream(frame.__arrow_c_stream__))
        return pl.DataFrame(cursor.sql(sql))


def query(plan: Statement, tables: Mapping[str, Source], now: datetime) -> pl.DataFrame:
    sql = zones.filled(plan.sql, now)
    with session(sql) as cursor, transfer.Watch(cursor.interrupt) as watch:
        for position, (name, columns) in enumerate(plan.reads.items()):
            cursor.register(f"t{position}", watch.table(tables[name], columns))
        result = watch.collect(cursor.sql(sql))
    return transfer.restored(result, plan.output)
