"""What the engine offers a rule type. All reading happens behind these."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Protocol

import polars as pl

from dq.dqdl.ruleset import Condition, Rule
from dq.rules.aggregates import Aggregate
from dq.rules.fields import Field
from dq.storage import FileInfo


class RuleTable(Protocol):
    """The primary dataset or a reference."""

    @property
    def schema(self) -> pl.Schema: ...

    def has(self, name: str) -> bool: ...

    def field(self, name: str) -> Field: ...

    def with_late_keys(self) -> "RuleTable": ...

    def aggregate(self, *aggregates: Aggregate) -> list[Any]:
        """Their results over all rows, at the cost of a pass of their own."""

    def select(self, values: Sequence[pl.Expr]) -> pl.DataFrame:
        """All rows, in memory."""


class Repeats(Protocol):
    @property
    def flag(self) -> pl.Expr:
        """True on every copy of a key that repeats. A wholly NULL key never does."""

    @property
    def count(self) -> int:
        """How many keys repeat. Known by the time metrics are computed."""


class Data(Protocol):
    """The data as one rule sees it. Its `where` is applied for it."""

    rule: Rule
    analyzing: bool  # Only metrics are wanted.
    now: datetime
    primary: RuleTable

    @property
    def condition(self) -> Condition:
        """The rule's, for a type that requires one."""

    def field(self, name: str) -> Field: ...

    def aliases(self) -> list[str]: ...

    def reference(self, alias: str) -> RuleTable: ...

    def repeats(self, fields: Sequence[Field]) -> Repeats: ...

    def found_in(
        self, table: RuleTable, theirs: Sequence[pl.Expr], ours: Sequence[pl.Expr]
    ) -> pl.Expr:
        """Whether a row of `table` has the same values, NULL matching NULL."""

    def shared(self, value: pl.Expr) -> pl.Expr:
        """The same value, worked out once however often it is used."""

    def by_distinct(self, text: pl.Expr, test: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        """`test(text)`, worked out once for each value where there are few."""

    def predicate(self, sql: str) -> tuple[pl.Expr, list[Field]]:
        """A SQL condition and the columns that it reads."""

    def query(self, sql: str) -> RuleTable: ...

    def files(self, path: str | None) -> list[FileInfo]:
        """The files at a path, or those that the data was read from."""

    def checksum(self, file: FileInfo, algorithm: str) -> str: ...

    def earlier_distribution(self, name: str, variant: str) -> dict[str, Any]:
        """What the previous run recorded, if anything."""
