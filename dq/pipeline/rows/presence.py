"""Which results of `select` a date's files lack, so that the schema is checked in an envelope."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from dq.core.executor import Executor
from dq.core.source import Source
from dq.ingest.nesting import Presence, presence
from dq.ingest.options import folded
from dq.ingest.types import widened
from dq.pipeline.rows.selected import Selection
from dq.schema.model import Registry


def as_delivered(
    selection: Selection, raw: Source, registry: Registry, executor: Executor
) -> Source:
    """Without the known results that no file has, and with those that some lack as `partial`."""
    whole = {(folded(name),) for name in raw.schema if name not in raw.partial}
    groups = {
        group
        for output in selection.outputs.values()
        for group in output.needs
        if whole.isdisjoint(tuple(map(folded, path)) for path in group)
    }
    files = executor.call(partial(presence, raw, groups)) if groups else []
    stored, renames = registry.stored_types(), registry.renames()
    types, lacking = dict(selection.source.schema), set()
    for name, output in selection.outputs.items():
        found = [[file.get(group, Presence.PRESENT) for group in output.needs] for file in files]
        if not any(map(_lacks, found)):
            continue
        known = stored.get(renames.get(name, name))
        if known is not None and widened(known, types[name]) == known and _none_has(found):
            del types[name]
        else:
            lacking.add(name)
    return replace(selection.source, schema=pl.Schema(types), partial=frozenset(lacking))


def _lacks(needs: Collection[Presence]) -> bool:
    """An envelope may leave out a half, if a result has anything else to be made of."""
    return Presence.MISSING in needs or set(needs) == {Presence.NO_PARENT}


def _none_has(files: Sequence[Collection[Presence]]) -> bool:
    return all(_lacks(needs) and Presence.PRESENT not in needs for needs in files)
