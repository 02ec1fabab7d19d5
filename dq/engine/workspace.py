"""Where rules put the work that they want done, so that what is equal is shared."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl

from dq import sql
from dq.core.source import Source
from dq.engine.inputs import ROW, numbered
from dq.engine.repeats import RepeatedKeys
from dq.engine.scan import Cell
from dq.engine.settings import Options
from dq.engine.steps import Interned, Steps
from dq.engine.tables import SourceTable, frame_table
from dq.rules.aggregates import Aggregate, Count, Distinct, RowCount
from dq.rules.fields import TEXT, VALUE, Field

PRIMARY = "Input data"


class Workspace:
    def __init__(self, source: Source, options: Options) -> None:
        self.options = options
        now = options.now or datetime.now(UTC)
        zone = UTC if options.timezone == "UTC" else ZoneInfo(options.timezone)
        self.now = (now if now.tzinfo else now.replace(tzinfo=zone)).astimezone(zone)
        self.primary = SourceTable(source, PRIMARY, options.executor)
        self.steps = Steps()
        self.cells: dict[str, Cell] = {}
        self.repeats: dict[str, RepeatedKeys] = {}
        self.lookups = options.executor.lookups()
        self._references: dict[str, SourceTable] = {}
        self._names = Interned("step")
        self._predicates: dict[str, tuple[pl.Expr, tuple[str, ...]]] = {}
        self._queries: dict[str, SourceTable] = {}

    def derive(self, expression: pl.Expr) -> pl.Expr:
        """An expression as a column that is worked out once."""
        return self.steps.add(self._names.name("derived", [expression]), [expression])

    def flag(self, condition: pl.Expr) -> pl.Expr:
        """Likewise for a condition, with NULL settled as false."""
        return self.derive(condition.fill_null(False))

    def call(
        self, function: Callable[[pl.DataFrame], pl.Series], values: Sequence[pl.Expr]
    ) -> pl.Expr:
        return self.steps.add(self._names.name(id(function), values), values, function)

    def cell(self, aggregate: Aggregate, where: pl.Expr | None = None) -> str:
        """Have the scan work an aggregate out over the rows under `where`."""
        values = aggregate.values
        if isinstance(aggregate, Distinct):
            aggregate = self.lookups.distinct(aggregate)
        if isinstance(aggregate, RowCount) and where is not None:
            aggregate, values = Count(), (where,)
        elif isinstance(aggregate, Count):
            flag = self.flag(values[0])
            values = (flag if where is None else flag & where,)
        elif where is not None:
            values = tuple(value.filter(where) for value in values)
        name = self._names.name(type(aggregate), values)
        self.cells.setdefault(name, Cell(aggregate, aggregate.reduce(*values)))
        return name

    def predicate(self, text: str) -> tuple[pl.Expr, tuple[str, ...]]:
        """A SQL condition that is never NULL, and the columns that it reads."""
        if text not in self._predicates:
            predicate = sql.predicate(text, self.primary.schema, self.now, self.primary.from_text)
            values = [pl.col(VALUE + name) for name in predicate.columns]
            values += [pl.col(TEXT + name) for name in predicate.texts]
            mask = self.call(_Truth(predicate), values or [pl.col(ROW)])
            self._predicates[text] = mask, tuple(predicate.columns)
        return self._predicates[text]

    def repeated(self, fields: Sequence[Field], where: pl.Expr | None) -> RepeatedKeys:
        fields = sorted({field.path: field for field in fields}.values(), key=lambda f: f.path)
        fields = [f.converted(f.text(), pl.String()) if f.untyped else f for f in fields]
        keys = numbered([field.value for field in fields])
        name = self._names.name("repeats", keys if where is None else [*keys, where])
        if name not in self.repeats:
            self.repeats[name] = RepeatedKeys(name, keys, [f.dtype for f in fields], where)
            self.steps.add(name, keys, self.repeats[name])
        return self.repeats[name]

    def found_in(
        self, table: SourceTable, theirs: Sequence[pl.Expr], ours: Sequence[pl.Expr]
    ) -> pl.Expr:
        return self.call(self.lookups.keys_of(table, theirs), numbered(ours))

    def reference(self, alias: str) -> SourceTable:
        """A large one is read where the rows are judged. A small one is kept here."""
        if alias not in self._references:
            table, executor = self.options.references[alias].table, self.options.executor
            size = sum(file.size for file in table.source.files)
            self._references[alias] = table.read_by(
                executor.suited_to(size, len(table.source.shards))
            )
        return self._references[alias]

    def query(self, text: str) -> SourceTable:
        if text not in self._queries:
            tables = {alias: self.reference(alias).source for alias in self.options.references}
            result = sql.query(text, {**tables, "primary": self.primary.source}, self.now)
            self._queries[text] = frame_table(result, "The query's result")
        return self._queries[text]


class _Truth:
    def __init__(self, predicate: sql.Predicate) -> None:
        self.predicate = predicate

    def __call__(self, frame: pl.DataFrame) -> pl.Series:
        rows = pl.DataFrame({name: frame[VALUE + name] for name in self.predicate.columns} or frame)
        text = {name: frame[TEXT + name] for name in self.predicate.texts}
        return self.predicate.mask(rows, text).cast(pl.Boolean).fill_null(False)
