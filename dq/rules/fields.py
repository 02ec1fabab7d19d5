"""A rule's column parameter, found in a schema."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from dq.core.dtypes import field_types
from dq.core.errors import did_you_mean
from dq.rules.errors import RuleError

# Expressions see columns under these prefixes, so that no name is a selector or one of ours.
VALUE, TEXT = "value:", "text:"
CODED = "coded:"  # The same column in a form that can be cheaper to read: see `Field.coded`.


@dataclass(frozen=True, eq=False)
class Field:
    """A column, or a field within one. A column without a type suits every rule."""

    name: str  # As the rule spells it, which is what metrics use.
    path: str  # As the data spells it.
    dtype: pl.DataType
    value: pl.Expr
    original: pl.Expr | None = None  # The file's text, where the reader converted it.
    column: str | None = None  # Its name in the batch, if `value` is that column unchanged.
    written: bool = False  # Whether its doubles stand for the decimals that the file had.
    now: datetime | None = None  # The rule's clock, in whose zone a date begins.

    @property
    def present(self) -> pl.Expr:
        return self.value.is_not_null()

    @property
    def coded(self) -> pl.Expr:
        """`value`, except that text may come as a Categorical."""
        if self.column is None or self.dtype != pl.String:
            return self.value
        return pl.col(CODED + self.column)

    def coded_text(self) -> pl.Expr:
        return self.coded if self.dtype == pl.String else self.text()

    @property
    def untyped(self) -> bool:
        return self.dtype == pl.Null

    @property
    def has_text(self) -> bool:
        return self.dtype == pl.String or self.untyped or self.original is not None

    def text(self) -> pl.Expr:
        if not self.has_text:
            raise self.wrong_type("text")
        if self.original is not None:
            return self.original
        return self.value.cast(pl.String) if self.untyped else self.value

    def numeric(self) -> "Field":
        if self.untyped:
            return self.converted(self.value.cast(pl.Float64), pl.Float64())
        if not self.dtype.is_numeric():
            raise self.wrong_type("numbers")
        return self

    def converted(self, value: pl.Expr, dtype: pl.DataType) -> "Field":
        return Field(self.name, self.path, dtype, value, now=self.now)

    def wrong_type(self, needed: str) -> RuleError:
        kind = self.dtype.base_type()
        return RuleError(
            f'column "{self.name}" is {kind}, but the rule needs {needed}', "", self.name
        )


class MissingColumn(RuleError):
    def __init__(self, name: str, table: str, known: Iterable[str]) -> None:
        super().__init__(
            f"{table} does not include column {name}!", did_you_mean(name, known), name
        )
        self.name, self.table = name, table


class Columns:
    """A name is tried exactly, then in any case, then as a path into structs."""

    def __init__(
        self, schema: Mapping[str, pl.DataType], from_text: Collection[str], table: str
    ) -> None:
        self.schema, self.from_text, self.table = schema, from_text, table

    def has(self, name: str) -> bool:
        return self._find(name) is not None

    def field(self, name: str) -> Field:
        if not (found := self._find(name) or self._within_untyped(name)):
            # Nested names are not suggested: the keys of a JSON map are values.
            raise MissingColumn(name, self.table, self.schema)
        if found.dtype == pl.Object:
            raise RuleError(f'column "{name}" holds Python objects', "convert them to text", name)
        return found

    def _within_untyped(self, name: str) -> Field | None:
        """JSON has no type for an object that was always null. Each of its fields is NULL."""
        outer, _, last = name.rpartition(".")
        found = (self._find(outer) or self._within_untyped(outer)) if outer else None
        if not (found and found.untyped):
            return None
        return Field(name, f"{found.path}.{last}", found.dtype, found.value)

    def _find(self, name: str) -> Field | None:
        if not (steps := _route(name, self.schema)):
            return None
        column, *inner = steps
        dtype, value = self.schema[column], pl.col(VALUE + column)
        for step in inner:
            members = _members(dtype)
            renamed = value.struct.rename_fields([VALUE + member for member in members])
            dtype, value = members[step], renamed.struct.field(VALUE + step)
        unchanged = None if inner else column
        if isinstance(dtype, pl.Categorical | pl.Enum):
            dtype, value, unchanged = pl.String(), value.cast(pl.String), None
        was_text = column in self.from_text
        original = pl.col(TEXT + column).cast(pl.String) if was_text and not inner else None
        written = was_text and dtype.is_float()
        return Field(name, ".".join(steps), dtype, value, original, unchanged, written)


def _route(name: str, schema: Mapping[str, pl.DataType]) -> list[str]:
    if name in schema:
        return [name]
    folded = name.lower()
    alike = [column for column in schema if column.lower() == folded]
    if len(alike) > 1:
        raise RuleError(f'"{name}" could be "{alike[0]}" or "{alike[1]}"', "match its case", name)
    if alike:
        return alike
    for column in sorted(schema, key=len, reverse=True):
        within = folded.startswith(column.lower() + ".")
        if within and (rest := _route(name[len(column) + 1 :], _members(schema[column]))):
            return [column, *rest]
    return []


def _members(dtype: pl.DataType) -> dict[str, pl.DataType]:
    return field_types(dtype) if isinstance(dtype, pl.Struct) else {}
