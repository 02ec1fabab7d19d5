"""Whether a date's columns can join curated's, settled before any rule runs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from dq.config import Dataset
from dq.core.errors import ConfigError, did_you_mean
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.source import Source
from dq.ingest.advice import type_line, yaml_text
from dq.ingest.options import ColumnSpec
from dq.ingest.types import type_label
from dq.lake import Lake
from dq.lake.contract import Contract
from dq.lake.quarantine import RULES
from dq.lake.shape import Shape
from dq.pipeline.changes.row_columns import row_of
from dq.schema import early
from dq.schema.model import Mode, Registry
from dq.schema.review import Review, remembering, review


@dataclass(frozen=True)
class Admission:
    """What the contract becomes if the date is published."""

    contract: Contract
    shape: Shape


def admit(
    lake: Lake, record: Attempt, source: Source, contract: Contract
) -> tuple[Attempt, Admission | None]:
    """The record with what was found. With no admission, it has the cause."""
    dataset, partition, registry = lake.dataset, record.partition, contract.registry
    require_free_names(lake, source.schema)
    earlier = lake.ledger.get(partition, record.still_published) if record.still_published else None
    mode = dataset.schema_settings.compatibility
    verdict = reviewed(lake, registry, source, partition, mode, earlier)
    record = record.but(schema_version=verdict.version or None)
    if verdict.violation:
        return record.blocked_by("schema", verdict.violation), None
    record = record.noting(
        *verdict.notes, *_misspelt(dataset.columns, [*source.schema, *contract.selected_from])
    )
    shape = lake.shape(verdict.registry)
    if problem := _lacking_key(dataset, shape, source):
        return record.blocked_by("schema", problem), None
    lake.curated.require_same_key(shape)
    if contract.key is not None and (problem := _reordering(lake.shape(registry), shape)):
        return record.blocked_by("schema", problem), None
    key, order_by = list(shape.key), list(shape.order_by)
    registry = remembering(verdict.registry, source.notations)
    contract = contract.but(key=key, order_by=order_by, mode=dataset.mode, registry=registry)
    zones = sorted({*contract.zones, dataset.timezone})
    return record, Admission(contract.but(zones=zones), shape)


def reviewed(
    lake: Lake,
    registry: Registry,
    source: Source,
    partition: Partition,
    mode: Mode,
    earlier: Attempt | None,
) -> Review:
    """`earlier` is the attempt that the date is published by, if it is."""
    dated, source = registry, row_of(lake.dataset, source)
    if early.precedes_first(registry, partition.date) and not registry.had_from:
        dated = early.begun(registry, (each.date for each in lake.ledger.published()))
    declared, judged_under = lake.dataset.columns, earlier.schema_version if earlier else None
    columns = source.schema, source.partial
    verdict = review(dated, *columns, declared, mode, partition.id, judged_under)
    if verdict.violation:
        return replace(verdict, registry=registry)
    whole = {name: t for name, t in source.schema.items() if name not in source.partial}
    return replace(verdict, registry=early.recording(verdict.registry, partition.date, whole))


def is_quarantines_own(name: str) -> bool:
    return name.lower().startswith("_dq_") or name.lower() == RULES.lower()


def _lacking_key(dataset: Dataset, shape: Shape, source: Source) -> str | None:
    roles = dict.fromkeys(shape.key, "key") | dict.fromkeys(shape.order_by, "order_by")
    for name, setting in roles.items():
        if name in source.schema:
            continue
        if name not in shape.types:
            lacks = "select gives no" if dataset.select else "the files have no"
            hint = did_you_mean(name, source.schema) or "check the name, and the header row"
            raise ConfigError(f'{dataset.place_of(setting)}: {lacks} "{name}"; {hint}')
        return f'the files have no column "{name}", which {setting} needs'
    return None


def _reordering(before: Shape, after: Shape) -> str | None:
    """As text, 9 comes after 10: the stored winners of each key would no longer be the newest."""
    for former, name in zip(before.order_by, after.order_by, strict=True):
        old, new = before.types.get(former, pl.Null()), after.types[name]
        if old != pl.Null and (old == pl.String) != (new == pl.String):
            change = (
                f'order_by column "{name}" would go from {type_label(old)} to {type_label(new)}'
            )
            fix = f"set {type_line(name, old)}, which quarantines what does not fit"
            return f"{change}, which sorts differently; {fix}, or run `dq rebuild`"
    return None


def _misspelt(declared: Mapping[str, ColumnSpec], found: list[str]) -> Iterator[str]:
    undeclared = [name for name in found if name not in declared]
    for name in declared:
        if name not in found and (hint := did_you_mean(name, undeclared)):
            yield f'columns: declares "{name}", which the files lack; {hint}'


def require_free_names(lake: Lake, names: Iterable[str]) -> None:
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
