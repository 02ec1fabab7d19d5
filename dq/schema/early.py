"""Dates that come late and precede version 1's. A column is required from the first that had it."""

from collections.abc import Iterable, Mapping
from datetime import date

import polars as pl

from dq.schema.model import Registry


def precedes_first(registry: Registry, day: date | None) -> bool:
    since = registry.versions[0].since if registry.versions else None
    return bool(day and since and day < since)


def begun(registry: Registry, published: Iterable[date]) -> Registry:
    """Any earlier date that was published with no record of its columns had to have them all."""
    first = min([_since(registry), *published])
    return registry.but(had_from=dict.fromkeys(_first_columns(registry), first))


def not_yet(registry: Registry, day: date | None, is_published: bool) -> list[str]:
    """The columns that a date may lack. One that is published stays so, whatever comes later."""
    if not (day and precedes_first(registry, day)):
        return []
    return [
        now
        for name, now in _first_columns(registry).items()
        if day < registry.had_from.get(name, _since(registry))
        or (is_published and day <= registry.lacked_until.get(name, date.min))
    ]


def recording(registry: Registry, day: date, found: Mapping[str, pl.DataType]) -> Registry:
    """`found` are the columns that all of the date's files have."""
    if not precedes_first(registry, day):
        return registry
    had, lacked = dict(registry.had_from), dict(registry.lacked_until)
    for name, now in _first_columns(registry).items():
        if found.get(now, pl.Null()) != pl.Null:
            had[name] = min(day, had.get(name, day))
        else:
            lacked[name] = max(day, lacked.get(name, day))
    return registry.but(had_from=had, lacked_until=lacked)


def _since(registry: Registry) -> date:
    return registry.versions[0].since or date.min


def _first_columns(registry: Registry) -> dict[str, str]:
    """The names in version 1, each with what it is now."""
    first, *later = registry.versions
    former = {new: old for old, new in first.renamed.items()}  # A frozen schema renames in place.
    names = {former.get(field.name, field.name): field.name for field in first.fields}
    for version in later:
        names = {name: version.renamed.get(now, now) for name, now in names.items()}
    return names
