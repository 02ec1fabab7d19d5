"""Comparisons with another dataset."""

import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import polars as pl

from dq.rules.aggregates import Count, RowCount, ratio
from dq.rules.coercion import comparable
from dq.rules.context import Data, RuleTable
from dq.rules.errors import RuleError, Unmet
from dq.rules.families.statistics import total, total_and_count
from dq.rules.fields import Field
from dq.rules.measure import Measure, Metric, RowTest, dataset_metric, known, reason, share
from dq.rules.registry import NUMBER, rule_type

AGGREGATES: dict[str, Callable[..., Any]] = {
    "sum": total,
    "avg": lambda amount, count: amount / Fraction(count) if count else None,
}


def _names(text: str, table: RuleTable) -> list[str]:
    """A list such as `a, b`, unless a column has that very name."""
    return [text] if table.has(text) else [name.strip() for name in text.split(",")]


def _split_alias(data: Data, text: str) -> tuple[str, str]:
    """The alias ends at the last dot, unless a known one shows that the column has dots too."""
    for alias in sorted([*data.aliases(), "primary"], key=len, reverse=True):
        if text.startswith(alias + "."):
            return alias, text[len(alias) + 1 :]
    alias = text.partition("{")[0].rpartition(".")[0]
    if not alias:
        raise RuleError(f'"{text}" names no reference', 'write "alias.column"', text)
    return alias, text[len(alias) + 1 :]


@rule_type(
    'ReferentialIntegrity "city,zip" "places.{name,code}" >= 0.99',
    NUMBER,
    metrics=["ReferentialIntegrity"],
    rows=True,
    row_operand=False,
)
def referential_integrity(data: Data, columns: str, reference_columns: str) -> Measure:
    """The share of rows whose key is in the reference. A key with a NULL never is."""
    alias, listed = _split_alias(data, reference_columns)
    reference = data.reference(alias).with_late_keys()
    listed = listed[1:-1] if listed[:1] + listed[-1:] == "{}" else listed
    fields = [data.field(name) for name in _names(columns, data.primary)]
    targets = [reference.field(name) for name in _names(listed, reference)]
    if len(fields) != len(targets):
        problem = f"{len(fields)} columns cannot be looked up in {len(targets)}"
        raise RuleError(problem, "", reference_columns)
    ours, theirs = comparable(zip(fields, targets, strict=True))
    passes = data.found_in(reference, theirs, ours) & _complete(ours)
    variant = f"{columns} in {reference_columns}"
    metric = share(f"Column.{alias}.ReferentialIntegrity", passes, variant)
    rows = RowTest(passes, reason(fields, f"which is not in {reference_columns}"), fields)
    return Measure([metric], rows=rows)


def _complete(values: list[pl.Expr]) -> pl.Expr:
    return pl.all_horizontal(value.is_not_null() for value in values)


@rule_type(
    'DatasetMatch "ledger" "id->entry" "net->amount,tax" >= 0.9',
    NUMBER,
    metrics=["DatasetMatch"],
    rows=True,
    row_operand=False,
)
def dataset_match(data: Data, alias: str, keys: str, columns: str | None = None) -> Measure:
    """The share of rows that equal the reference's row with their key. NULL equals NULL.

    Without `columns`, all others are compared by name. Keys must be unique and not NULL, on both
    sides.
    """
    reference = data.reference(alias)
    key_pairs = _pairs(data, reference, keys)
    our_keys, their_keys = zip(*key_pairs, strict=True)
    others = [name for name in data.primary.schema if all(key.path != name for key in our_keys)]
    compared = (
        _pairs(data, reference, columns)
        if columns
        else [(data.field(name), reference.field(name)) for name in others]
    )
    ours, theirs = comparable(key_pairs + compared)
    passes = data.found_in(reference, theirs, ours)
    stored = reference.select([key.value for key in their_keys])
    sound_reference = stored.drop_nulls().n_unique() == stored.height
    sound_key = _complete([key.value for key in our_keys]) & ~data.repeats(our_keys).flag

    def compute(passed: int, sound: int, rows: int) -> float | None:
        if sound < rows or not sound_reference:
            raise Unmet(f"The keys of {'the data' if sound < rows else alias} repeat or are NULL.")
        return ratio(passed, rows)

    state = [Count(passes), Count(sound_key), RowCount()]
    variant = " ".join(data.rule.parameters[1:])
    metric = Metric(dataset_metric("DatasetMatch", alias), compute, state, variant)
    why = reason(our_keys, f"whose row in {alias} differs or is missing")
    return Measure([metric], rows=RowTest(passes, why))


def _pairs(data: Data, reference: RuleTable, text: str) -> list[tuple[Field, Field]]:
    """From a list such as `a->x, b`."""
    pairs = []
    for item in _names(text, data.primary):
        ours, arrow, theirs = item.partition("->")
        ours, theirs = (ours.strip(), theirs.strip()) if arrow else (item, item)
        pairs.append((data.field(ours), reference.field(theirs)))
    return pairs


@rule_type('RowCountMatch "yesterday" between 0.9 and 1.1', NUMBER, metrics=["RowCountMatch"])
def row_count_match(data: Data, alias: str) -> Measure:
    """Rows divided by the reference's rows. Undefined if the reference is empty."""
    [theirs] = data.reference(alias).aggregate(RowCount())
    name = dataset_metric("RowCountMatch", alias)
    return Measure([Metric(name, lambda ours: ratio(ours, theirs), [RowCount()])])


@rule_type('SchemaMatch "yesterday" = 1', NUMBER, metrics=["SchemaMatch"])
def schema_match(data: Data, alias: str) -> Measure:
    """The share of columns alike in name and type, in any order. 0 if the counts differ."""
    ours, theirs = data.primary.schema, data.reference(alias).schema
    name = dataset_metric("SchemaMatch", alias)
    if len(ours) != len(theirs):
        failure = f"The data has {len(ours)} columns and {alias} has {len(theirs)}."
        return Measure([known(name, 0)], known(name, None), failure=failure)
    alike = sum(column in theirs and theirs[column] == dtype for column, dtype in ours.items())
    return Measure([known(name, ratio(alike, len(ours)))])


@rule_type('AggregateMatch "sum(net)" "sum(ledger.net)" = 1', NUMBER, metrics=["AggregateMatch"])
def aggregate_match(data: Data, first: str, second: str) -> Measure:
    """The first `sum` or `avg` divided by the second. 0/0 is 1 and x/0 is 0."""
    sides = [_aggregated(data, text) for text in (first, second)]
    written = any(field.written for _, _, field in sides)  # Then so are the other side's doubles.
    top, bottom = (_aggregate(data, *side, written) for side in sides)

    def compute(*results: Any) -> float | None:
        split = len(top.state)
        above, below = top.compute(*results[:split]), bottom.compute(*results[split:])
        if above is None or below is None:
            return None
        return above / below if below else float(above == 0)

    name = f"Column.{','.join(dict.fromkeys(field.name for _, _, field in sides))}.AggregateMatch"
    return Measure([Metric(name, compute, [*top.state, *bottom.state], f"{first} / {second}")])


def _aggregated(data: Data, text: str) -> tuple[Callable[..., Any], RuleTable, Field]:
    match = re.fullmatch(r"\s*(sum|avg)\s*\((.+)\)\s*", text, re.IGNORECASE | re.DOTALL)
    if not match:
        raise RuleError(
            f'"{text}" is not an aggregate', 'write "sum(column)" or "avg(column)"', text
        )
    finish, name, table = AGGREGATES[match[1].lower()], match[2], data.primary
    if not table.has(name):
        name = name.strip().replace("`", "").strip('"')
    if "." in name and not table.has(name):
        alias, name = _split_alias(data, name)
        table = data.reference(alias)
    return finish, table, table.field(name)


def _aggregate(
    data: Data, finish: Callable[..., Any], table: RuleTable, field: Field, written: bool
) -> Metric:
    """Left to the shared scan if it is the primary's."""
    state = total_and_count(replace(field, written=written and field.dtype.is_float()))
    if table is data.primary:
        return Metric(field.name, finish, state)
    return known(field.name, finish(*table.aggregate(*state)))
