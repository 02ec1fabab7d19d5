"""Rules that parse but cannot run, with the place of the fault."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

import polars as pl

from dq import sql
from dq.core.source import Source
from dq.dqdl.diagnostics import Diagnostic, RulesetError, Span
from dq.dqdl.ruleset import Rule, Ruleset
from dq.engine.binding import Bound, bind, bind_analyzer, bind_rule
from dq.engine.context import RuleData, require_alias
from dq.engine.evaluation import run
from dq.engine.plan import prepare
from dq.engine.settings import Options
from dq.engine.tables import SourceTable
from dq.engine.workspace import PRIMARY, Workspace
from dq.rules.context import RuleTable
from dq.rules.errors import RuleError
from dq.rules.fields import VALUE, Field, MissingColumn
from dq.rules.thresholds import ShortHistory
from dq.storage import FileInfo


class _NeedsData(Exception):
    """Nothing more can be said about the rule without reading."""


class _AnyTable(SourceTable):
    """No rows, and every column, without a type."""

    def has(self, name: str) -> bool:
        return not any(mark in name for mark in ",.")

    def field(self, name: str) -> Field:
        return Field(name, name, pl.Null(), pl.col(VALUE + name))

    def aggregate(self, *_: object) -> NoReturn:
        raise _NeedsData

    def select(self, values: Sequence[pl.Expr]) -> NoReturn:
        raise _NeedsData


class _NoWork(Workspace):
    """Nothing will be scanned, so nothing is planned."""

    def derive(self, expression: pl.Expr) -> pl.Expr:
        return expression

    def cell(self, *_: object) -> str:
        return ""


class _WithoutData(RuleData):
    known_aliases: Collection[str] | None = None  # None accepts any.

    def reference(self, alias: str) -> RuleTable:
        if self.known_aliases is not None:
            require_alias(alias, self.known_aliases)
        return self.primary

    def predicate(self, sql: str) -> tuple[pl.Expr, list[Field]]:
        return pl.lit(True), []

    def query(self, sql: str) -> NoReturn:
        raise _NeedsData

    def files(self, path: str | None) -> list[FileInfo]:
        return []


def unrunnable(ruleset: Ruleset, aliases: Collection[str] | None = None) -> list[Diagnostic]:
    """What Glue's parser accepts but no data could make run, such as a malformed regex."""
    nothing = Source(pl.Schema({"any": pl.Null}), [])
    workspace = _NoWork(nothing, Options())
    workspace.primary = _AnyTable(nothing, "", workspace.options.executor)
    mistakes = []
    for rules, analyzing in ((ruleset.leaves(), False), (ruleset.analyzers, True)):
        for rule in rules:
            for text, kind in rule.sql():
                if problem := sql.syntax_error(text, kind):
                    mistakes.append(rule.place_of(text).error(problem))
            data = _WithoutData(workspace, rule, analyzing)
            data.known_aliases = aliases
            with suppress(_NeedsData):
                mistakes += _located(bind(data))
    return mistakes


def require_runnable(ruleset: Ruleset, aliases: Collection[str] | None = None) -> Ruleset:
    if mistakes := unrunnable(ruleset, aliases):
        raise RulesetError(mistakes)
    return ruleset


def against_data(
    ruleset: Ruleset, source: Source, options: Options, label: str
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Unknown columns and wrong types; and, for each `between`, what sits on one of its ends."""
    plan = prepare(source, replace(ruleset, rules=(), analyzers=()), options)
    bound = [bind_rule(rule, plan.workspace) for rule in ruleset.leaves()]
    bound += [each for rule in ruleset.analyzers for each in bind_analyzer(rule, plan.workspace)]
    mistakes = [mistake for each in bound for mistake in _located(each, label)]
    ranges = [each.rule for each in bound if not each.error and _has_range(each.rule)]
    return mistakes, list(_on_an_end(ranges, plan.source, options))


def _has_range(rule: Rule) -> bool:
    return bool(rule.condition and rule.condition.operator == "between")


def _on_an_end(rules: Sequence[Rule], source: Source, options: Options) -> Iterator[Diagnostic]:
    ends = [replace(rule.condition, operator="in") for rule in rules if rule.condition]
    probes = [replace(r, condition=c, threshold=None) for r, c in zip(rules, ends, strict=True)]
    results = run(source, Ruleset(tuple(probes)), replace(options, filtered="skipped")).rules
    for condition, result in zip(ends, results, strict=True):
        per_value = result.rule.type in ("ColumnValues", "ColumnLength", "DataFreshness")
        if per_value and result.passed:
            yield condition.span.warning(f"{result.passed:,} of the data's rows sit on an end")
        elif not per_value and result.status == "PASS":
            yield condition.span.warning("the data sits on an end")


def _located(bound: Bound, label: str = "") -> Iterator[Diagnostic]:
    rule, error = bound.rule, bound.error
    if isinstance(error, MissingColumn):
        table = label if error.table == PRIMARY else error.table
        yield rule.place_of(error.name).error(f'{table} has no column "{error.name}"', error.hint)
    elif isinstance(error, RuleError):
        if not isinstance(error, ShortHistory):
            about = error.about
            span = about if isinstance(about, Span) else rule.place_of(about or "")
            yield span.error(error.problem, error.hint)
    elif fault := bound.fault:
        texts = [text for text, _ in rule.sql()] if isinstance(error, sql.SqlError) else []
        span = rule.place_of(texts[0]) if texts else (rule.condition or rule).span
        yield span.error(fault.message)
