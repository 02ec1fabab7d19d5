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

POSITION, FILE = "position", "file"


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
    late_state = second.run(rest, executor.map, ())
    state.first.extend(late_state.first)
    return replace(state, visited=[]), first.results(state) | second.results(late_state)


@dataclass(frozen=True)
class _Kept:
    columns: SpooledColumns | pl.DataFrame
    file: str
    first: int | None  # The first position, unless each is kept with the columns.

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        kept = self.columns
        rows = pl.DataFrame(kept.read()) if isinstance(kept, SpooledColumns) else kept
        positions = rows[POSITION] if self.first is None else self.first
        yield Derived(rows, self.file, positions, files=rows.get_column(FILE, default=None))


def _keep(
    spool: Spool, names: list[str], batch: Batch, frame: pl.DataFrame, order: object
) -> _Kept:
    first = batch.positions if isinstance(batch.positions, int) else None
    places = {POSITION: batch.positions, FILE: batch.files}
    listed = [each.alias(name) for name, each in places.items() if isinstance(each, pl.Series)]
    kept = frame.select(names).hstack(listed).rechunk()
    try:
        return _Kept(spool.put(kept.to_dict()), batch.file, first)
    except OSError:
        return _Kept(kept, batch.file, first)
