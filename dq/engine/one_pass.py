"""A scan that finds the repeated keys too, for files that are parsed anew on every read.

Only a few cells need to know which keys repeat. The scan keeps their inputs, which are the keys
and some flags, and they are worked out from those afterwards.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from dq.core.executor import Executor
from dq.core.source import Batch, Source
from dq.engine.inputs import ROW, Derived, inputs_of
from dq.engine.repeats import RepeatedKeys, find_repeats, key_inputs
from dq.engine.scan import Cell, Scan, State
from dq.engine.steps import Steps
from dq.ingest.files.spool import Spool, SpooledColumns


def scan_once(
    source: Source,
    steps: Steps,
    cells: Mapping[str, Cell],
    repeats: Sequence[RepeatedKeys],
    executor: Executor,
) -> tuple[State, dict[str, Any]]:
    waiting = {
        name for name in steps.steps if any(e.name in steps.upstream([name]) for e in repeats)
    }
    late = {name: cell for name, cell in cells.items() if inputs_of([cell.reduced]) & waiting}
    needed = inputs_of(cell.reduced for cell in late.values()) | key_inputs(repeats)
    needed = needed.union(*(steps.steps[name].inputs for name in waiting))
    kept = sorted(needed - waiting | {ROW})

    first = Scan(source, steps, {n: cell for n, cell in cells.items() if n not in late}, kept)
    wanted = {*first.reading.columns, *source.retyped}
    columns = [name for name in source.schema if name in wanted]
    state = first.run(source, executor.map, columns, partial(_keep, Spool(), kept))

    rest = replace(source, shards=state.visited)
    after = steps.only(waiting) if state.visited else steps
    find_repeats(repeats, rest, after, executor)
    second = Scan(rest, after, late)
    results = second.results(second.run(rest, executor.map, ()))
    return replace(state, visited=[]), first.results(state) | results


@dataclass(frozen=True)
class _Kept:
    columns: SpooledColumns | pl.DataFrame

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        kept = self.columns
        yield Derived(pl.DataFrame(kept.read()) if isinstance(kept, SpooledColumns) else kept, "")


def _keep(
    spool: Spool, names: list[str], batch: Batch, frame: pl.DataFrame, order: object
) -> _Kept:
    kept = frame.select(names).rechunk()
    try:
        return _Kept(spool.put(kept.to_dict()))
    except OSError:
        return _Kept(kept)
