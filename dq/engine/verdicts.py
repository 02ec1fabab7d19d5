"""From the aggregates' results to each rule's outcome."""

import math
import sys
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from dq.dqdl.ruleset import Number
from dq.engine.binding import Bound
from dq.engine.first_failures import FirstFailures
from dq.engine.inputs import inputs_of
from dq.engine.observations import anomaly, band
from dq.engine.plan import Plan, name_of
from dq.engine.results import AnalyzerResult, RuleResult
from dq.engine.series_keys import reveals_values, statistic
from dq.engine.steps import Fault
from dq.rules.errors import Unmet
from dq.rules.measure import Metric
from dq.rules.registry import is_row_operand
from dq.rules.thresholds import Expectation, holds, spelled

BY_COLUMN = "Judged by column: an operand cannot be judged row by row."
NO_ROW_FAILS = "Judged by column: each row meets one side, but no side holds for every row."


@dataclass
class Verdicts:
    plan: Plan
    rows: int
    cells: dict[str, Any]
    first: FirstFailures
    series: dict[str, float] = field(default_factory=dict)
    watched: dict[str, float] = field(default_factory=dict)  # The series that get observations.
    distributions: dict[str, Any] = field(default_factory=dict)

    def rule(self, bound: Bound) -> RuleResult:
        result = self._outcome(bound)
        result.has_rows = self.plan.has_rows(bound)
        result.skipped = self.rows
        if bound.verdict is not None and result.has_rows:
            skipping = self.plan.options.filtered == "skipped"
            result.failed = self._failed(bound)
            result.first_failures = self.first.verdicts.get(name_of(bound.verdict), [])
            result.skipped = self.cells[f"filtered {name_of(bound.verdict)}"] if skipping else 0
            result.passed = self.rows - result.failed - result.skipped
        return result

    def analyzer(self, parts: list[Bound], result: AnalyzerResult) -> AnalyzerResult:
        for bound in parts:
            if fault := self._fault(bound):
                result.message = fault.message
                continue
            assert bound.measure
            result.metrics |= self._metrics(bound, watch=True)
            if metric := bound.measure.distribution:
                record = metric.compute(*self._state(bound, metric))
                result.distributions[metric.name] = self.distributions[bound.key(metric)] = record
        return result

    def _outcome(self, bound: Bound) -> RuleResult:
        if bound.operands:
            return self._composite(bound)
        if fault := self._fault(bound):
            message = f"{fault.message} {fault.detail}".strip()
            return RuleResult(bound.rule, "ERROR", message, fault.message)
        assert bound.measure
        result = RuleResult(bound.rule, "PASS")
        try:
            result.metrics = self._metrics(bound, watch=bound.measure.forecast)
            (self._forecast if bound.measure.forecast else self._test)(bound, result)
        except Unmet as unmet:
            _fail(result, str(unmet))
        return result

    def _test(self, bound: Bound, result: RuleResult) -> None:
        assert bound.measure
        value, expectation = self._value(bound, bound.tested), bound.expectation
        if expectation and expectation.text != expectation.condition.text:
            before, _, after = bound.rule.text.rpartition(expectation.condition.text)
            result.evaluated_rule = before + expectation.text + after
        if value is None:
            measured = self.cells[bound.rows_cell]
            if measured or not (bound.measure.rows and bound.rule.where):
                lacking = "values" if measured else "rows"
                _fail(result, bound.measure.failure or f"There are no {lacking} to measure.")
        elif expectation is None:
            result.warming_up = True
        elif not expectation.holds(value):
            shown = _witness(bound, result.metrics, value := float(value))
            glue = f"Value: {_java(shown)} does not meet the constraint requirement!"
            safe = bound.measure.failure or self._shortfall(bound, value, expectation)
            _fail(result, safe, bound.measure.failure or glue)

    def _shortfall(self, bound: Bound, value: float, expectation: Expectation) -> str:
        key = bound.key(bound.tested)
        if reveals_values(key):
            return f"{statistic(key)} does not meet {expectation.condition.text}"
        comparison = (
            f"{statistic(key)} is {_rounded(value, expectation)}, expected {expectation.text}"
        )
        if bound.verdict is None:
            return comparison
        failing = f"{self._failed(bound):,} of {self.cells[bound.rows_cell]:,} rows fail"
        return failing if bound.expects_all else f"{failing}: {comparison}"

    def _forecast(self, bound: Bound, result: RuleResult) -> None:
        assert bound.measure
        for metric in bound.measure.metrics:
            key, value = bound.key(metric), result.metrics.get(metric.name)
            if value is None or not math.isfinite(value):
                raise Unmet(f"{metric.name} has no finite value.")
            if not (expected := band(key, self.plan.options)):
                result.warming_up = result.status == "PASS"
            elif not expected.contains(value):
                safe, limits = anomaly(key, value, expected), (expected.lower, expected.upper)
                told = f"{safe}: {value:.6g} is not within {limits[0]:.6g} to {limits[1]:.6g}"
                _fail(result, safe if reveals_values(key) else told, told)

    def _composite(self, bound: Bound) -> RuleResult:
        parts = [self._outcome(operand) for operand in bound.operands]
        result = RuleResult(bound.rule, "PASS")
        result.metrics = {name: value for part in parts for name, value in part.metrics.items()}
        result.evaluated_rule = f" {bound.rule.type} ".join(
            f"({part.evaluated_rule or part.rule.text})" for part in parts
        )
        wants_rows = self.plan.options.composite == "row"
        if wants_rows and self.rows and self._by_row(bound):
            if failed := self._failed(bound):
                _fail(result, f"{failed:,} of {self.rows:,} rows fail")
            return result
        unmet = [part for part in parts if part.status != "PASS"]
        if unmet and (bound.rule.type == "AND" or len(unmet) == len(parts)):
            safe = "\n".join(part.safe_message for part in unmet)
            _fail(result, safe, "\n".join(part.message for part in unmet))
            result.status = "ERROR" if any(part.status == "ERROR" for part in unmet) else "FAIL"
        else:
            result.warming_up = any(part.warming_up for part in parts)
        if wants_rows and self.rows:
            _explain(result, BY_COLUMN)
        elif result.status == "FAIL" and self._no_row_fails(bound):
            _explain(result, NO_ROW_FAILS)
        return result

    def _no_row_fails(self, bound: Bound) -> bool:
        is_either = bound.rule.type == "OR" and self.plan.has_rows(bound)
        return bool(self.rows) and is_either and not self._failed(bound)

    def _by_row(self, bound: Bound) -> bool:
        suited = all(map(is_row_operand, bound.rule.leaves()))
        return suited and self.plan.has_rows(bound) and not any(map(self._fault, bound.walk()))

    def _failed(self, bound: Bound) -> int:
        assert bound.verdict is not None
        return self.cells[f"failed {name_of(bound.verdict)}"]

    def _fault(self, bound: Bound) -> Fault | None:
        if not (bound.measure and self.plan.steps.faults):
            return bound.fault
        names = [bound.rows_cell, *bound.cells.values()]
        used = [self.plan.cells[name].reduced for name in names]
        return self.plan.steps.fault([*names, *inputs_of(used)])

    def _state(self, bound: Bound, metric: Metric) -> list[Any]:
        return [self.cells[bound.cells[aggregate]] for aggregate in metric.state]

    def _value(self, bound: Bound, metric: Metric) -> float | Fraction | None:
        value = metric.compute(*self._state(bound, metric))
        if isinstance(value, Fraction) and abs(value) > sys.float_info.max:
            return math.inf if value > 0 else -math.inf
        return value if value is None or isinstance(value, Fraction) else float(value)

    def _metrics(self, bound: Bound, watch: bool) -> dict[str, float]:
        assert bound.measure
        metrics = {}
        for metric in bound.measure.metrics:
            if (exact := self._value(bound, metric)) is None:
                continue
            metrics[metric.name] = value = float(exact)
            if math.isfinite(value):
                self.series[bound.key(metric)] = value
                if watch:
                    self.watched[bound.key(metric)] = value
        return metrics


def _fail(result: RuleResult, safe: str, message: str = "") -> None:
    result.status, result.warming_up = "FAIL", False
    result.safe_message, result.message = safe, message or safe


def _explain(result: RuleResult, remark: str) -> None:
    """First, where it is read even if the rest is cut."""
    result.message, result.safe_message = (
        "\n".join([remark, *(line for line in text.splitlines() if line != remark)])
        for text in (result.message, result.safe_message)
    )


def _witness(bound: Bound, metrics: dict[str, float], tested: float) -> float:
    """Glue quotes the minimum or maximum that breaks a condition on each value."""
    condition = bound.rule.condition
    if not condition or bound.rule.threshold or not bound.measure or not bound.measure.tested:
        return tested
    limits = [float(each.value) for each in condition.operands if isinstance(each, Number)]
    ends = [value for name, value in metrics.items() if name != bound.tested.name]
    return next((end for end in ends if not holds(condition, end, limits)), tested)


def _rounded(value: float, expectation: Expectation) -> str:
    """Short, unless rounding would make it seem to pass."""
    return spelled(value if expectation.holds(short := round(value, 4)) else short)


def _java(value: float) -> str:
    return repr(value).replace("inf", "Infinity").replace("nan", "NaN")
