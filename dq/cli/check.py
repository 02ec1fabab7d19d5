"""dq check: rules on a file, folder or table, with no project."""

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from dq import report, storage
from dq.api.evaluation import evaluate
from dq.api.places import Location
from dq.api.result import Result
from dq.cli.arguments import add_evaluation_options
from dq.cli.output import plain, print_json, print_table
from dq.cli.read_options import add_read_options, read_options
from dq.core.errors import DqError, is_failure, unexpected
from dq.dqdl.ruleset import Number
from dq.engine import Evaluation, RuleResult
from dq.operations.check import check_destination, open_reference, write_rows
from dq.report.lines import about_misfits, about_rejects, rule_places
from dq.rules import rulesets

EXAMPLE = """Example:
  dq check orders.parquet --rules orders.dqdl --ref customers=customers.parquet

Exit status: 0 if every rule but warn ones passed, 1 if not, 2 if it could not run."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLE
    add = parser.add_argument
    add("data", metavar="DATA", help="a file, folder, glob, or Delta or Iceberg table")
    add("--rules", action="append", required=True, metavar="FILE", help="a rules file; repeatable")
    add_evaluation_options(parser)
    add("--filtered", type=str.lower, choices=["passed", "skipped"], default="passed",
        help="what rows outside a where count as (default: passed)")  # fmt: skip
    add("--now", type=datetime.fromisoformat, metavar="TIME", help="the clock, in ISO 8601")
    add("--rows", metavar="OUT", help="write each row's outcome and line: .parquet, .csv or .jsonl")
    add("--reasons", action="store_true", help="with --rows, say why each row fails")
    add("--html", metavar="FILE", help="write a report")
    add("--junit", metavar="FILE", help="write JUnit XML, for CI")
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    inputs = [args.data, *args.rules, *(path for _, path in args.ref)]
    for path in filter(None, [args.html, args.junit]):
        check_destination(path, inputs, holds_rows=False)
    with _reporting_failure(args):
        if args.rows:
            check_destination(args.rows, inputs, holds_rows=True)
        result = _evaluate(args)
        if args.rows:
            write_rows(result.located_batches(args.reasons), args.rows)
        for path, render in ((args.html, report.check_html), (args.junit, report.junit_xml)):
            if path:
                storage.at(path).write(path, render(result, args.data).encode())
    if args.json:
        print_json(_strictly_json(result.to_dict()) | {"FirstFailures": _first_failures(result)})
    else:
        _print_results(result.evaluation, rule_places(result, args.data))
    for line in filter(None, [about_misfits(result, args.data), about_rejects(result, args.data)]):
        print(plain(line), file=sys.stderr if args.json else sys.stdout)
    return 0 if result.passed else 1


def _evaluate(args: argparse.Namespace) -> Result:
    ruleset = rulesets.load(args.rules)
    for warning in ruleset.warnings:
        print(warning, file=sys.stderr)
    read = read_options(args)
    references = {alias: open_reference(path, read) for alias, path in args.ref}
    return evaluate(
        args.data, ruleset, references, args.now, args.composite, args.filtered, read=read
    )


@contextmanager
def _reporting_failure(args: argparse.Namespace) -> Iterator[None]:
    """Or the reports of an earlier check would stand for this one."""
    try:
        yield
    except BaseException as error:
        cause = unexpected(error) if is_failure(error) else "The check was interrupted."
        cause = plain(error if isinstance(error, DqError) else cause)
        reports = (args.html, report.check_error_html), (args.junit, report.junit_error_xml)
        for path, render in reports:
            if path:
                with suppress(DqError):  # The first cause is the one to tell.
                    storage.at(path).write(path, render(cause, args.data).encode())
        raise


def _first_failures(result: Result) -> dict[str, Any]:
    def listed(places: Sequence[Location]) -> list[dict[str, Any]]:
        return [{"File": place.file, place.unit.title(): place.number} for place in places]

    first = result.first_failures
    return {
        "Rules": {f"Rule_{n}": listed(each) for n, each in enumerate(first.rules, 1) if each},
        "Misfits": {name: listed(each) for name, each in first.misfits.items()},
        "RejectedRecords": listed(first.rejects),
    }


def _print_results(found: Evaluation, places: Sequence[str]) -> None:
    if found.rules:
        header = ["Result", "Rule", "Observed", "Failing rows", *["Where"] * any(places)]
        lines = [(*_line(rule), place) for rule, place in zip(found.rules, places, strict=True)]
        print_table(header, [line[: len(header)] for line in lines])
    if found.analyzers:
        metrics = [(n, _number(v)) for each in found.analyzers for n, v in each.metrics.items()]
        metrics += [(each.analyzer.text, each.message) for each in found.analyzers if each.message]
        metrics += [(n, h["Count"]) for a in found.analyzers for n, h in a.distributions.items()]
        print()
        print_table(["Analyzer", "Value"], metrics)
    rules = f"{found.rules_passed:,} of {len(found.rules):,} rules passed (score {found.score:.2f})"
    print(f"\n{rules}. {found.failed_rows:,} of {found.rows:,} rows failed.")


def _line(result: RuleResult) -> tuple[object, ...]:
    conditions = [c for leaf in result.rule.leaves() for c in (leaf.condition, leaf.threshold) if c]
    limits = [float(n.value) for c in conditions for n in c.operands if isinstance(n, Number)]
    observed = ", ".join(
        f"{name.rpartition('.')[2]} {_number(value, limits)}"
        for name, value in result.metrics.items()
    )
    if result.message and not (observed and result.message.startswith("Value: ")):
        observed = result.message
    failing = result.failed if result.has_rows else None
    return result.verdict, result.rule.text, observed, failing


def _number(value: float, limits: Sequence[float] = ()) -> str:
    """A fraction without an end is cut short, unless that would take it to or past a limit."""
    if value.is_integer() and abs(value) < 1e15:
        return f"{value:,.0f}"
    short = float(f"{value:.8g}")
    misleads = any(min(short, value) <= limit <= max(short, value) for limit in limits)
    return f"{value:,}" if misleads or float(f"{value:.14g}") == value else f"{value:,.8g}"


def _strictly_json(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _strictly_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_strictly_json, value))
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value
