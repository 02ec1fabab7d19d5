"""Databricks-style expectations on a function that returns a frame."""

import functools
import inspect
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from dq import sql
from dq.api.evaluation import evaluate
from dq.api.result import Result
from dq.core.errors import ConfigError, DataFault
from dq.dqdl import constraint
from dq.dqdl.ruleset import OnFail, Rule, Ruleset

log = logging.getLogger("dq.expectations")

Decorator = Callable[[Callable[..., Any]], Any]


@dataclass(frozen=True)
class Report:
    """What the expectations found in one frame."""

    # The number of rows that violate each expectation, whatever the others did with them.
    violations: dict[str, int]
    # The rows that violate an expectation that drops or fails, in the function's kind of frame.
    dropped: Any = field(repr=False)
    result: Result


class ExpectationFailed(DataFault):
    """A row violates an `expect_or_fail`."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


@dataclass
class Expectations:
    """A whole stack of decorators. A decorated function has it as `.expectations`."""

    function: Callable[..., Any]
    rules: tuple[Rule, ...]
    wrapper: Callable[..., Any] | None = None
    # From the latest call that returned a frame.
    last: Report | None = None

    def apply(self, data: Any) -> tuple[Any, Report]:
        """The rows that are kept, and the report: for callers that cannot share `last`."""
        if isinstance(data, pl.LazyFrame):
            kept, report = self.apply(data.collect())
            return kept.lazy(), report
        name = getattr(self.function, "__name__", "the function")
        if not hasattr(data, "columns"):
            raise ConfigError(
                f"{name} returned {type(data).__name__}: "
                "expectations need a pandas or Polars frame, or an Arrow table"
            )
        kept, report = self._judge(name, data)
        self.last = report
        if failures := self._violated(report, "block"):
            raise ExpectationFailed(f"{name} failed its expectations: {failures}", report)
        if warnings := self._violated(report, "warn"):
            log.warning("%s returned rows that violate expectations: %s", name, warnings)
        return kept, report

    def _judge(self, name: str, data: Any) -> tuple[Any, Report]:
        result = evaluate(data, Ruleset(self.rules))
        if errors := [
            f"{r.rule.name}: {r.safe_message}" for r in result.rules if r.status == "ERROR"
        ]:
            raise ConfigError(f"an expectation on {name} cannot run. {'; '.join(errors)}")
        violations = {str(each.rule.name): each.failed for each in result.rules}
        if not any(each.failed and each.rule.on_fail != "warn" for each in result.rules):
            return data, Report(
                violations, _rows(data, pl.repeat(False, len(data), eager=True)), result
            )
        dropped = pl.concat(batch.quarantined for batch in result.evaluation.judged())
        return _rows(data, ~dropped), Report(violations, _rows(data, dropped), result)

    def _violated(self, report: Report, on_fail: OnFail) -> str:
        counts = ((rule, report.violations[str(rule.name)]) for rule in self.rules)
        return ", ".join(
            f"{rule.name} ({count:,} of {report.result.evaluation.rows:,} rows)"
            for rule, count in counts
            if count and rule.on_fail == on_fail
        )


def expect(name: str, condition: str) -> Decorator:
    """Count and log the rows on which the Spark SQL condition is not true, and keep them."""
    return expect_all({name: condition})


def expect_or_drop(name: str, condition: str) -> Decorator:
    """Drop the rows on which the condition is not true."""
    return expect_all_or_drop({name: condition})


def expect_or_fail(name: str, condition: str) -> Decorator:
    """Raise ExpectationFailed unless the condition is true on every row."""
    return expect_all_or_fail({name: condition})


def expect_all(conditions: Mapping[str, str]) -> Decorator:
    """`expect` for each name and condition."""
    return _decorator(conditions, "warn")


def expect_all_or_drop(conditions: Mapping[str, str]) -> Decorator:
    """`expect_or_drop` for each name and condition."""
    return _decorator(conditions, "quarantine")


def expect_all_or_fail(conditions: Mapping[str, str]) -> Decorator:
    """`expect_or_fail` for each name and condition."""
    return _decorator(conditions, "block")


def _decorator(conditions: Mapping[str, str], on_fail: OnFail) -> Decorator:
    if not isinstance(conditions, Mapping) or not conditions:
        raise ConfigError('expectations are a dict of names and conditions: {"paid": "total > 0"}')
    rules = tuple(_rule(name, condition, on_fail) for name, condition in conditions.items())

    def decorate(function: Callable[..., Any]) -> Any:
        below = getattr(function, "expectations", None)
        # Another decorator in between copies the attribute, and must not be skipped.
        if not (isinstance(below, Expectations) and below.wrapper is function):
            below = Expectations(function, ())
        for rule in below.rules:
            if rule.name in conditions:
                raise ConfigError(f'two expectations are called "{rule.name}": rename one')
        return _wrap(Expectations(below.function, rules + below.rules))

    return decorate


def _rule(name: str, condition: str, on_fail: OnFail) -> Rule:
    if not (name and isinstance(name, str) and isinstance(condition, str)):
        raise ConfigError('an expectation is a name and a SQL condition: ("paid", "total > 0")')
    if problem := sql.syntax_error(condition, "predicate"):
        raise ConfigError(f'expectation "{name}": {problem}')
    return constraint(name, condition, on_fail)


def _wrap(stack: Expectations) -> Any:
    def checked(*args: Any, **kwargs: Any) -> Any:
        return stack.apply(stack.function(*args, **kwargs))[0]

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return stack.apply(await stack.function(*args, **kwargs))[0]

    wrapper: Any = awaited if inspect.iscoroutinefunction(stack.function) else checked
    functools.update_wrapper(wrapper, stack.function)
    wrapper.expectations, stack.wrapper = stack, wrapper
    return wrapper


def _rows(data: Any, mask: pl.Series) -> Any:
    if isinstance(data, pl.DataFrame):
        return data.filter(mask)
    return data.loc[mask.to_numpy()] if hasattr(data, "iloc") else data.filter(mask.to_arrow())
