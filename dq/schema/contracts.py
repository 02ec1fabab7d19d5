"""Judges a definition file as a dataset's next schema version."""

from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from dq.ingest import lake_types
from dq.ingest.options import ColumnSpec
from dq.ingest.types import parse_type, type_name, widened
from dq.schema import columns, messages
from dq.schema.compatibility import FieldChange, breaches, changes
from dq.schema.model import Mode, Registry, SchemaField
from dq.schema.review import Review


def for_lake(fields: Sequence[SchemaField]) -> list[SchemaField]:
    """The fields at the types that curated stores them as, which is how dates will arrive."""

    def stored(field: SchemaField) -> SchemaField:
        dtype = lake_types.for_lake(field.name, parse_type(field.type))
        return field.model_copy(update={"type": type_name(dtype), "fields": for_lake(field.fields)})

    return list(map(stored, fields))


def propose(
    registry: Registry,
    fields: Sequence[SchemaField],
    declared: Mapping[str, ColumnSpec],
    mode: Mode,
    origin: str,
    since: date | None = None,
    for_curated: bool = True,
) -> Review:
    """`since` is the first date that must meet the new version."""
    stored = registry.stored_types()
    former = columns.former_names(stored, [field.name for field in fields], declared)
    renamed = columns.in_place(former, stored)
    stored = {renamed.get(name, name): dtype for name, dtype in stored.items()}
    history = [version.with_names(former) for version in registry.history()]

    problems = [
        f"{breach} ({breach.version.origin})"
        for breach in breaches(history, fields, mode)
        if mode == "DISABLED" or not _settles_a_guess(breach.change)
    ]
    problems += [
        f'"{field.name}" is stored as {type_name(dtype)}, which cannot become {field.type}'
        for field in fields
        if (dtype := stored.get(field.name)) and for_curated and not _can_become(dtype, field)
    ]
    if problems:
        return Review.refusing(mode, problems, registry, len(history))
    proposed = {field.name: field for field in fields}
    if history and (mode == "DISABLED" or (history[-1].by_name() == proposed and not renamed)):
        return Review(None, registry, len(history))
    made = changes(history[-1].fields, fields) if history else []
    number = len(history) + 1
    notes = messages.notes(made, renamed, number)
    return Review(None, registry.adding(list(fields), origin, since, renamed), number, notes)


def _can_become(stored: pl.DataType, field: SchemaField) -> bool:
    spec = ColumnSpec(field.type)
    return columns.type_to_store(stored, parse_type(field.type), spec) is not None


def _settles_a_guess(change: FieldChange) -> bool:
    """An inferred type binds nobody, so long as one column can hold it and the promised one."""
    if change.kind != "retyped" or change.old is None or change.old.promised:
        return False
    return widened(parse_type(change.old.type), parse_type(change.field.type)) is not None
