"""Everything that is decided before the rows are judged."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from dq.core.batching import stacked
from dq.core.errors import DqError
from dq.core.source import Source
from dq.dqdl.ruleset import Ruleset
from dq.engine.binding import Bound, bind_analyzer, bind_rule
from dq.engine.inputs import FITS, inputs_of, no_rows
from dq.engine.judged import Judge, Judged, RowRule
from dq.engine.one_pass import scan_once
from dq.engine.scan import Cell, Scan, State
from dq.engine.settings import Options
from dq.engine.tables import ReferenceOutgrown, held_if_small
from dq.engine.workspace import Workspace
from dq.rules.aggregates import Count


def prepare(source: Source, ruleset: Ruleset, options: Options, one_pass: bool = False) -> "Plan":
    """Read the references, run the queries and, unless the scan is to, find the repeated keys."""
    source = held_if_small(stacked(source))
    while True:
        try:
            return Plan(source, ruleset, options, one_pass)
        except ReferenceOutgrown as outgrown:
            options.references[outgrown.alias].widen(outgrown)


def name_of(column: pl.Expr) -> str:
    return column.meta.output_name()


class Plan:
    def __init__(self, source: Source, ruleset: Ruleset, options: Options, one_pass: bool) -> None:
        self.source, self.ruleset, self.options = source, ruleset, options
        self.workspace = workspace = Workspace(source, options)
        self.steps, self.cells = workspace.steps, workspace.cells
        self.rules = [bind_rule(rule, workspace) for rule in ruleset.rules]
        self.analyzers = [bind_analyzer(each, workspace) for each in ruleset.analyzers]
        keyed = options.key and all(name in source.schema for name in options.key)
        key_fields = [workspace.primary.field(name) for name in options.key] if keyed else []
        self.key = workspace.repeated(key_fields, None) if keyed else None
        self.lookups = workspace.lookups
        repeats = list(workspace.repeats.values())
        self._unsettled = repeats if one_pass and not keyed else []
        if not self._unsettled:
            self.lookups.settle(repeats, source, self.steps)
        if self.key and (fault := self.steps.fault([self.key.name])):
            raise DqError(
                f"The key's type cannot be compared: {', '.join(options.key)}", fault.detail
            )
        self._count_rows()

    def _count_rows(self) -> None:
        """Counts that tolerate a broken verdict, which is NULL."""
        by_column: dict[str, list[pl.Expr]] = {}
        verdicts = [each.verdict for each in self.rules if each.verdict is not None]
        for verdict in (each.verdict for rule in self.rules for each in rule.walk()):
            if verdict is not None:
                self._count(f"failed {name_of(verdict)}", ~verdict)
        for name in () if self.options.gate else map(name_of, verdicts):  # Quarantine has places.
            self.cells[f"failed {name}"] = replace(self.cells[f"failed {name}"], verdict=name)
        for verdict in verdicts if self.options.filtered == "skipped" else ():
            self._count(f"filtered {name_of(verdict)}", verdict.is_null())
        for bound in self.rules:
            for column in bound.columns if bound.own_verdict is not None else ():
                by_column.setdefault(column, []).append(bound.own_verdict)  # type: ignore[arg-type]
        for column, own in by_column.items():
            self._count(f"failed column {column}", ~pl.all_horizontal(own))
        self._count("failed rows", ~pl.all_horizontal(FITS, *verdicts))
        self._count("misfit rows", ~pl.col(FITS))
        self.scored_columns = list(by_column)

    def _count(self, name: str, condition: pl.Expr) -> None:
        self.cells[name] = Cell(Count(), condition.sum())

    def scan(self, sink: Callable[[Judged], Any] | None) -> tuple[State, dict[str, Any]]:
        """The merged state, and each aggregate's result."""
        if self._unsettled:
            repeats, self._unsettled = self._unsettled, []
            return scan_once(self.source, self.steps, self.cells, repeats, self.options.executor)
        judge = self._judge(sink) if sink else None
        scan = Scan(self.source, self.steps, self.cells, _columns_for(judge))
        # Converted columns are read even if no rule wants them, so that every misfit is counted.
        needed = {*scan.reading.columns, *self.source.retyped}
        shortcuts = scan.reading.shortcuts()
        columns = {n: shortcuts.get(n) for n in self.source.schema if sink or n in needed}
        state = scan.run(self.source, self.lookups.map, columns, judge)
        return state, self.lookups.completed(
            scan.results(state), self.cells, self.source, self.steps
        )

    def judged(self) -> Iterator[Judged]:
        """Every batch again, one at a time; an empty one if there is none."""
        judge = self._judge(lambda judged: judged)
        scan = Scan(self.source, self.steps, {}, _columns_for(judge))
        empty = True
        for number, shard in enumerate(self.source.shards):
            own = self.lookups.for_shard(scan, number)
            for index, batch in enumerate(shard.read()):
                empty = False
                yield judge(batch, own.derived(batch), (number, index))
        if empty:
            yield judge(batch := no_rows(self.source), scan.derived(batch), (0, 0))

    def has_rows(self, bound: Bound) -> bool:
        return bound.verdict is not None and not self.steps.fault([name_of(bound.verdict)])

    def quarantining(self, bound: Bound) -> pl.Expr | None:
        """The verdict that decides whether a row is quarantined for this rule."""
        if bound.rule.on_fail == "warn" or bound.rule.text in self.options.lenient:
            return None
        return bound.own_verdict if self.options.gate else bound.verdict

    def _judge(self, sink: Callable[[Judged], Any]) -> Judge:
        key = self.key.name if self.key and self.key.count else None
        rules = list(map(self._row_rule, self.rules))
        return Judge(rules, key, sink)

    def _row_rule(self, bound: Bound) -> RowRule:
        if bound.verdict is None or bound.reason is None or not self.has_rows(bound):
            return RowRule(bound.rule.text)
        quarantine = self.quarantining(bound)
        return RowRule(
            bound.rule.text,
            name_of(bound.verdict),
            None if quarantine is None else name_of(quarantine),
            bound.reason,
            sorted(inputs_of([bound.reason])),
        )


def _columns_for(judge: Judge | None) -> list[str]:
    if not judge:
        return []
    names = [
        n for rule in judge.rules for n in (rule.verdict, rule.quarantine, *rule.reason_inputs)
    ]
    return list(filter(None, [*names, judge.repeated_key]))
