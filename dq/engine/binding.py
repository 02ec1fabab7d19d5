"""A rule, bound to a dataset: its work is in the workspace, and this remembers where."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from dq.dqdl.ruleset import Rule
from dq.engine.context import RuleData
from dq.engine.inputs import ROW
from dq.engine.series_keys import points, series_key, value_of
from dq.engine.settings import Options
from dq.engine.steps import Fault
from dq.engine.workspace import Workspace
from dq.rules.aggregates import Aggregate, RowCount
from dq.rules.errors import RuleError
from dq.rules.measure import ALL, Measure, Metric, shortened
from dq.rules.registry import rule_types
from dq.rules.thresholds import Expectation, Resolver, ShortHistory
from dq.sql import SqlError
from dq.sql.patterns import PatternError

# These concern one rule. A file that cannot be read, for one, stops the whole run instead.
RULE_ERRORS = (RuleError, SqlError, PatternError, pl.exceptions.PolarsError)
ALL_COLUMNS = "AllColumns"


@dataclass(eq=False)
class Bound:
    rule: Rule
    measure: Measure | None = None
    error: Exception | None = None
    operands: list["Bound"] = field(default_factory=list)
    cells: dict[Aggregate, str] = field(default_factory=dict)
    rows_cell: str = ""  # Counts the rows under its `where`.
    expectation: Expectation | None = None  # None while it is warming up.
    expects_all: bool = False  # It has no threshold, so every row must pass.
    # Derived columns: true where a row passes, false where it fails, NULL outside the `where`.
    verdict: pl.Expr | None = None
    # The same, as far as it is about the row and not the date; None if it is not at all.
    own_verdict: pl.Expr | None = None
    reason: pl.Expr | None = None
    columns: tuple[str, ...] = ()

    @property
    def tested(self) -> Metric:
        assert self.measure
        return self.measure.tested or self.measure.metrics[0]

    @property
    def fault(self) -> Fault | None:
        return Fault.of(self.error) if self.error else None

    def key(self, metric: Metric) -> str:
        return series_key(metric.name, metric.variant, self.rule.where)

    def walk(self) -> Iterator["Bound"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()


def bind_rule(rule: Rule, workspace: Workspace) -> Bound:
    if rule.operands:
        return _composite(rule, [bind_rule(each, workspace) for each in rule.operands], workspace)
    return bind(RuleData(workspace, rule, analyzing=False))


def bind_analyzer(rule: Rule, workspace: Workspace) -> list[Bound]:
    """One for each column that AllColumns stands for and the analyzer suits."""
    if rule.parameters != (ALL_COLUMNS,) or workspace.primary.has(ALL_COLUMNS):
        return [bind(RuleData(workspace, rule, analyzing=True))]
    each_column = (replace(rule, parameters=(name,)) for name in workspace.primary.schema)
    bound = [bind(RuleData(workspace, each, analyzing=True)) for each in each_column]
    return [each for each in bound if not each.error] or bound[:1]


def bind(data: RuleData) -> Bound:
    try:
        return _simple(data)
    except RULE_ERRORS as error:
        return Bound(data.rule, error=error)


def _simple(data: RuleData) -> Bound:
    rule, workspace = data.rule, data.workspace
    if rule.where:
        data.where = data.predicate(rule.where)[0]
    measure = rule_types()[rule.type].measure(data, *rule.parameters)
    bound = Bound(rule, measure, rows_cell=workspace.cell(RowCount(), data.where))
    if not data.analyzing:
        bound.expects_all = measure.expects is ALL
        _expect(bound, workspace.options)
    for metric in filter(None, [*measure.metrics, measure.tested, measure.distribution]):
        bound.cells |= {each: workspace.cell(each, data.where) for each in metric.state}
    if measure.rows and not data.analyzing:
        passes = workspace.flag(measure.rows.passes)
        where = data.where
        bound.verdict = passes if where is None else workspace.derive(pl.when(where).then(passes))
        bound.own_verdict = None if _describes_date(bound) else bound.verdict
        bound.reason = measure.rows.reason
        bound.columns = tuple(field.path for field in measure.rows.fields)
    return bound


def _expect(bound: Bound, options: Options) -> None:
    assert bound.measure
    condition = bound.measure.expects or bound.rule.condition
    assert condition, "The type's signature requires one."
    earlier = points(bound.key(bound.tested), options) if condition.uses_history else []
    history = [value_of(point) for point in earlier]
    resolver = Resolver(condition, history)
    try:
        bound.expectation = resolver.expectation()
    except ShortHistory:
        if not (options.gate and resolver.points_wanted > len(history)):
            raise
    if options.gate and resolver.points_wanted > len(history):
        bound.expectation = None


def _describes_date(bound: Bound) -> bool:
    """Whether the rule wants, or takes for granted, that some rows fail."""
    assert bound.measure and bound.measure.rows
    rows, expectation = bound.measure.rows, bound.expectation
    if expectation is None or not expectation.holds(rows.perfect):
        return True
    return rows.nearly_perfect is not None and expectation.holds(rows.nearly_perfect)


def _composite(rule: Rule, operands: list[Bound], workspace: Workspace) -> Bound:
    bound = Bound(rule, operands=operands)
    for each in operands:
        if each.error and each.rule.has_row_results:  # As in Deequ, it fails every row.
            each.verdict = workspace.derive(~pl.col(ROW))
            each.reason = pl.lit(f"{shortened(each.rule.text)} cannot run")
    verdicts = [each.verdict for each in operands if each.verdict is not None]
    if len(verdicts) < len(operands):
        return bound
    combine = pl.all_horizontal if rule.type == "AND" else pl.any_horizontal
    bound.verdict = workspace.derive(combine(verdicts))
    own = [each.own_verdict for each in operands if each.own_verdict is not None]
    if own and (rule.type == "AND" or len(own) == len(operands)):
        bound.own_verdict = workspace.derive(combine(own))
    reasons = [pl.when(~v).then(each.reason) for v, each in zip(verdicts, operands, strict=True)]
    bound.reason = pl.concat_str(reasons, separator="; ", ignore_nulls=True)
    bound.columns = tuple(dict.fromkeys(name for each in operands for name in each.columns))
    return bound
