"""Whether a date's columns can join curated's, settled before any rule runs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from dq.config import Dataset
from dq.core.errors import ConfigError, did_you_mean
from dq.core.records import Attempt
from dq.core.source import Source
from dq.ingest.advice import type_line, yaml_text
from dq.ingest.options import ColumnSpec
from dq.ingest.types import type_label
from dq.lake import Lake
from dq.lake.quarantine import RULES
from dq.lake.shape import Shape
from dq.schema.model import Registry
from dq.schema.review import remembering, review


@dataclass(frozen=True)
class Admission:
    """What the schema becomes if the date is published."""

    registry: Registry
    shape: Shape


def admit(
    lake: Lake, record: Attempt, source: Source, registry: Registry
) -> tuple[Attempt, Admission | None]:
    """The record with what was found. With no admission, it has the cause."""
    dataset, day = lake.dataset, record.partition
    _require_free_names(lake, source.schema)
    earlier = lake.ledger.get(day, record.still_published) if record.still_published else None
    verdict = review(
        registry,
        source.schema,
        source.partial,
        dataset.columns,
        dataset.schema_settings.compatibility,
        str(day),
        earlier.schema_version if earlier else None,
    )
    record = record.but(schema_version=verdict.version or None)
    if verdict.violation:
        return record.blocked_by("schema", verdict.violation), None
    record = record.noting(*verdict.notes, *_misspelt(dataset.columns, source.schema))
    shape = lake.shape(verdict.registry)
    if problem := _lacking_key(dataset, shape, source) or _reordering(lake.shape(registry), shape):
        return record.blocked_by("schema", problem), None
    lake.curated.require_same_key(shape)
    return record, Admission(remembering(verdict.registry, source.notations), shape)


def is_quarantines_own(name: str) -> bool:
    return name.lower().startswith("_dq_") or name.lower() == RULES.lower()


def _lacking_key(dataset: Dataset, shape: Shape, source: Source) -> str | None:
    for setting, name in [*(("key", name) for name in shape.key), ("order_by", shape.order_by)]:
        if name is None or name in source.schema:
            continue
        if name not in shape.types:
            hint = did_you_mean(name, source.schema) or "check the name, and the header row"
            raise ConfigError(f'{dataset.place_of(setting)}: the files have no "{name}"; {hint}')
        return f'the files have no column "{name}", which {setting} needs'
    return None


def _reordering(before: Shape, after: Shape) -> str | None:
    """As text, 9 comes after 10: the stored winners of each key would no longer be the newest."""
    if not (name := after.order_by):
        return None
    old, new = before.types.get(before.order_by or "", pl.Null()), after.types[name]
    if old == pl.Null or (old == pl.String) == (new == pl.String):
        return None
    change = f'order_by column "{name}" would go from {type_label(old)} to {type_label(new)}'
    fix = f"set {type_line(name, old)}, which quarantines what does not fit"
    return f"{change}, which sorts differently; {fix}"


def _misspelt(declared: Mapping[str, ColumnSpec], found: pl.Schema) -> Iterator[str]:
    undeclared = [name for name in found if name not in declared]
    for name in declared:
        if name not in found and (hint := did_you_mean(name, undeclared)):
            yield f'columns: declares "{name}", which the files lack; {hint}'


def _require_free_names(lake: Lake, names: Iterable[str]) -> None:
    dataset = lake.dataset
    for name in names:
        is_partition = name.lower() == dataset.partition_column.lower()
        if is_partition and lake.curated.version is None:
            raise ConfigError(
                f'{dataset.place_of("partition_column")}: the files have a column "{name}", which '
                "is the name of the lake's partition column; set `partition_column: load_date`"
            )
        if is_partition or is_quarantines_own(name):
            raise ConfigError(
                f'{dataset.place_of("columns")}: the lake uses the name "{name}" itself; rename '
                f"the column with `columns: {{new_name: {{aliases: [{yaml_text(name)}]}}}}`"
            )
