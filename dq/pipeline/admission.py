"""Whether a date's columns can join curated's, settled before any rule runs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from dq.errors import ConfigError, did_you_mean
from dq.ingest.advice import type_line
from dq.ingest.options import ColumnSpec
from dq.ingest.types import type_name
from dq.lake.quarantine import RULES
from dq.pipeline.work import Work
from dq.schema.review import review
from dq.source import Source


def admitted(work: Work, source: Source) -> bool:
    """Compare the columns with the registry, and settle the shape that curated would take."""
    dataset, published = work.dataset, work.basis.published
    earlier = work.lake.ledger.get(work.day, published) if published else None
    verdict = review(
        work.basis.registry,
        source.schema,
        source.partial,
        dataset.columns,
        dataset.schema_settings,
        str(work.day),
        earlier.schema_version if earlier else None,
    )
    work.attempt.schema_version = verdict.version or None
    if verdict.violation:
        work.block("schema", verdict.violation)
        return False
    work.attempt.notes += [*verdict.notes, *misspelt(dataset.columns, source.schema)]
    work.registry, work.shape = verdict.registry, work.lake.shape(verdict.registry)
    if not (has_key(work, source) and keeps_order(work)):
        return False
    work.lake.curated.require_same_key(work.shape)
    work.staging = replace(work.staging, key=work.shape.key)
    return True


def has_key(work: Work, source: Source) -> bool:
    named = [("key", name) for name in work.shape.key] + [("order_by", work.shape.order_by)]
    for setting, name in named:
        if name is None or name in source.schema:
            continue
        if name not in work.shape.types:
            hint = did_you_mean(name, source.schema) or "check the name, and the header row"
            raise ConfigError(
                f'{work.dataset.place_of(setting)}: the files have no "{name}"; {hint}'
            )
        work.block("schema", f'the files have no column "{name}", which {setting} needs')
        return False
    return True


def keeps_order(work: Work) -> bool:
    """As text, 9 comes after 10: the stored winners of each key would no longer be the newest."""
    if not (name := work.shape.order_by):
        return True
    before = work.lake.shape(work.basis.registry)
    old, new = before.types.get(before.order_by or "", pl.Null()), work.shape.types[name]
    if old == pl.Null or (old == pl.String) == (new == pl.String):
        return True
    change = f'order_by column "{name}" would go from {type_name(old)} to {type_name(new)}'
    fix = f"set {type_line(name, old)}, which quarantines what does not fit"
    work.block("schema", f"{change}, which sorts differently; {fix}")
    return False


def misspelt(declared: Mapping[str, ColumnSpec], found: pl.Schema) -> Iterator[str]:
    undeclared = [name for name in found if name not in declared]
    for name in declared:
        if name not in found and (hint := did_you_mean(name, undeclared)):
            yield f'columns: declares "{name}", which the files lack; {hint}'


def require_free_names(work: Work, source: Source) -> None:
    dataset = work.dataset
    for name in source.schema:
        is_partition = name.lower() == dataset.partition_column.lower()
        if is_partition and work.lake.curated.table.version is None:
            raise ConfigError(
                f'{dataset.place_of("partition_column")}: the files have a column "{name}", which '
                "is the name of the lake's partition column; set `partition_column: load_date`"
            )
        if is_partition or name.lower().startswith("_dq_") or name.lower() == RULES.lower():
            raise ConfigError(
                f'{dataset.place_of("columns")}: the lake uses the name "{name}" itself; rename '
                f"the column with `columns: {{new_name: {{aliases: [{name}]}}}}`"
            )
