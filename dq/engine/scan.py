"""One pass over the rows, shared by every rule: shard to state, and states merged."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

import polars as pl

from dq.core.source import Batch, Shard, Source
from dq.engine.first_failures import FirstFailures
from dq.engine.inputs import Reading, inputs_of, no_rows
from dq.engine.steps import Fault, Steps, derive, select_each
from dq.rules.aggregates import Aggregate

# Is given a batch, its derived frame, and its (shard number, batch number).
Visitor = Callable[[Batch, pl.DataFrame, tuple[int, int]], Any]


@dataclass(frozen=True, eq=False)
class Cell:
    """An aggregate, and the expression that reduces a batch for it."""

    aggregate: Aggregate
    reduced: pl.Expr
    verdict: str | None = None  # The derived column whose failures it counts, to be located.


@dataclass
class State:
    rows: int = 0
    misfits: Counter[str] = field(default_factory=Counter)  # Values, by column.
    rejects: int = 0
    first_reject: str = ""
    batches: int = 0
    cells: dict[str, Any] = field(default_factory=dict)
    faults: dict[str, Fault] = field(default_factory=dict)
    visited: list[Any] = field(default_factory=list)
    first: FirstFailures = field(default_factory=FirstFailures)


def _misfits_by_column(batch: Batch) -> Counter[str]:
    if batch.misfits is None:
        return Counter()
    return Counter(dict(batch.misfits["column"].value_counts().iter_rows()))


def first_reject(batch: Batch) -> str:
    if batch.rejects is None or batch.rejects.is_empty():
        return ""
    return f"record {batch.rejects['position'][0]} of {batch.file}: {batch.rejects['reason'][0]}"


class Scan:
    def __init__(
        self, source: Source, steps: Steps, cells: Mapping[str, Cell], also: Iterable[str] = ()
    ) -> None:
        """`also` names further columns that the derived frame should have."""
        wanted = inputs_of(cell.reduced for cell in cells.values()) | set(also)
        self.layers, self.faults = steps.layers(wanted), steps.faults
        self.reading, self.cells = Reading(source, steps.upstream(wanted)), cells

    def run(
        self,
        source: Source,
        each: Callable[..., Iterable[State]],
        columns: Collection[str],
        visit: Visitor | None = None,
    ) -> State:
        """`each` maps a function over the numbered shards."""
        work, shards = partial(self._shard, columns, visit), list(enumerate(source.shards))
        state = self._merged(each(work, shards))
        if not state.batches:
            state = self._batch(no_rows(source), (0, 0), None)
        self.faults.update(state.faults)
        return state

    def results(self, state: State) -> dict[str, Any]:
        sound = {name: cell for name, cell in self.cells.items() if name not in self.faults}
        return {name: cell.aggregate.result(state.cells[name]) for name, cell in sound.items()}

    def derived(self, batch: Batch) -> pl.DataFrame:
        return derive(self.reading.frame(batch), self.layers, self.faults)

    def _shard(
        self,
        columns: Collection[str],
        visit: Visitor | None,
        numbered: tuple[int, Shard],
        adapt: Callable[["Scan"], "Scan"] | None = None,
    ) -> State:
        number, shard = numbered
        scan = adapt(self) if adapt else self
        return self._merged(scan._states(shard.read(columns), number, visit))

    def _states(
        self, batches: Iterator[Batch], number: int, visit: Visitor | None
    ) -> Iterator[State]:
        indices = count()
        for batch in batches:
            yield self._batch(batch, (number, next(indices)), visit)
            del batch  # Or it would stay in memory while the next is read.

    def _batch(self, batch: Batch, order: tuple[int, int], visit: Visitor | None) -> State:
        frame = self.derived(batch)
        sound = {name: cell.reduced for name, cell in self.cells.items() if name not in self.faults}
        reduced = select_each(frame, sound, self.faults)
        failing = [v for n, count in reduced.items() if (v := self.cells[n].verdict) and count[0]]
        return State(
            frame.height,
            _misfits_by_column(batch),
            0 if batch.rejects is None else batch.rejects.height,
            first_reject(batch),
            1,
            {name: self.cells[name].aggregate.state(cell) for name, cell in reduced.items()},
            dict(self.faults),
            [visit(self.reading.plain(batch, frame), frame, order)] if visit else [],
            FirstFailures.of(batch, {name: frame[name] for name in failing}),
        )

    def _merged(self, states: Iterable[State]) -> State:
        total = State()
        for state in states:
            total.rows += state.rows
            total.misfits += state.misfits
            total.rejects += state.rejects
            total.first_reject = total.first_reject or state.first_reject
            total.batches += state.batches
            total.faults |= state.faults
            total.visited += state.visited
            total.first.extend(state.first)
            for name, cell in state.cells.items():
                merge = self.cells[name].aggregate.merge
                total.cells[name] = merge(total.cells[name], cell) if name in total.cells else cell
        return total
