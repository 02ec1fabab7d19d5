"""A date's columns beside the stored ones: which were renamed, and what type each needs now."""

from collections.abc import Collection, Mapping

import polars as pl

from dq.ingest.options import ColumnSpec, folded
from dq.ingest.types import widened


def former_names(
    stored: Collection[str], found: Collection[str], declared: Mapping[str, ColumnSpec]
) -> dict[str, str]:
    """Stored names that now arrive under another: by a declared alias, or by letter case."""
    owners = {folded(alias): name for name, spec in declared.items() for alias in spec.aliases}
    owners |= {folded(name): name for name in found}
    absent = (old for old in stored if old not in found and folded(old) in owners)
    return {old: new for old in absent if (new := owners[folded(old)]) in found}


def in_place(former: Mapping[str, str], stored: Collection[str]) -> dict[str, str]:
    """The renames that curated can make. Joining two stored columns could lose values."""
    old_by_new = {new: old for old, new in former.items() if new not in stored}
    return {old: new for new, old in old_by_new.items()}


def remembered(
    notations: Mapping[str, list[str]], renames: Mapping[str, str]
) -> dict[str, list[str]]:
    """A column's notation follows it to its new name."""
    return {renames.get(name, name): lessons for name, lessons in notations.items()}


def is_declared(spec: ColumnSpec | None) -> bool:
    return spec is not None and (spec.type is not None or spec.mixed != "cast")


def type_to_store(
    stored: pl.DataType, found: pl.DataType, spec: ColumnSpec | None
) -> pl.DataType | None:
    """The type that holds both, else the declared one. The lake proves each value's conversion."""
    if (wide := widened(stored, found)) is not None:
        return wide
    # Numbers and text convert both ways, which is how a conversion is proved lossless.
    convertible = found == pl.String or (
        found.is_numeric() and (stored.is_numeric() or stored == pl.String)
    )
    return found if is_declared(spec) and convertible else None
