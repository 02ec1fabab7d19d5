"""dq lint: every mistake in a ruleset, and in a dataset's select and delete_when, located."""

import argparse
import os
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

from dq import storage
from dq.cli.arguments import add_config, add_evaluation_options, add_json
from dq.cli.output import print_json
from dq.cli.read_options import add_read_options, read_options
from dq.core.errors import ConfigError, SettingError
from dq.core.source import settled
from dq.dqdl.diagnostics import Diagnostic, Span, in_text_order
from dq.dqdl.traps import traps
from dq.engine import Options, Reference
from dq.engine.diagnosis import against_data, unrunnable
from dq.ingest import ReadOptions, open_data
from dq.rules import rulesets

if TYPE_CHECKING:
    from dq.config import Dataset


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Examples:\n  dq lint\n  dq lint orders.dqdl --data orders.parquet\n\n"
        "Exit status: 0 with at most warnings, 2 with errors."
    )
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a rules file (default: the project's)"
    )
    parser.add_argument("--data", help="also check columns and types against this data")
    parser.add_argument("--strict", action="store_true", help="count warnings as errors")
    add_evaluation_options(parser)
    add_config(parser)
    add_json(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    found = in_text_order(
        {str(each): each for job in _jobs(args) for each in _lint(*job, args)}.values()
    )
    errors = sum(each.severity == "error" for each in found)
    if args.json:
        names = ("source", "line", "column", "severity", "message", "hint")
        print_json([{name: asdict(each)[name] for name in names} for each in found])
    else:
        counts = {"error": errors, "warning": len(found) - errors}
        summary = ", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items() if n)
        print(*found, f"{summary or 'No mistakes'}.", sep="\n\n")
    return 2 if errors or (args.strict and found) else 0


def _jobs(args: argparse.Namespace) -> list[tuple[str, "Dataset | None"]]:
    """Each rules file, with each of the project's datasets that has it, if there is a project."""
    if len(args.files) == 1 and args.files[0].endswith((".yaml", ".yml")):
        args.config, args.files = args.files[0], []
    if args.files and args.config == "dq.yaml" and not os.path.exists(args.config):
        return [(path, None) for path in args.files]
    from dq import config
    from dq.pipeline.run_context import load_plugins

    load_plugins(project := config.load(args.config))
    used = [(project.locate(f), each) for each in project.datasets.values() for f in each.rules]
    if not args.files:
        if args.data and len(project.datasets) > 1:
            raise ConfigError("--data is one dataset's; name its rules file too")
        return [
            (path if storage.is_remote(path) else os.path.relpath(path), each)
            for path, each in used
        ]
    jobs: list[tuple[str, Dataset | None]] = []
    for path in args.files:
        users = [(path, each) for own, each in used if own in (path, os.path.abspath(path))]
        jobs += users if users else [(path, None)]
    return jobs


def _lint(path: str, dataset: "Dataset | None", args: argparse.Namespace) -> list[Diagnostic]:
    try:
        return _findings(path, dataset, args)
    except SettingError as error:
        assert dataset
        others = _findings(path, None, argparse.Namespace(**vars(args) | {"data": None}))
        return [_located(error), *others]


def _located(error: SettingError) -> Diagnostic:
    path, line, column = error.place.rsplit(":", 2)
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read()
    start = sum(map(len, text.splitlines(keepends=True)[: int(line) - 1])) + int(column) - 1
    return Span(path, text, start, start + len(error.setting)).error(error.problem)


def _findings(path: str, dataset: "Dataset | None", args: argparse.Namespace) -> list[Diagnostic]:
    ruleset, mistakes = rulesets.salvage(rulesets.read_text(path), path)
    key = dataset.key if dataset and dataset.order_by else ()
    composite = dataset.composite if dataset and args.composite == "column" else args.composite
    warnings = [*ruleset.warnings, *traps(ruleset, composite, key)]
    mistakes += unrunnable(ruleset)
    if dataset:
        dataset.require_sql()
    if not args.data:
        return mistakes + warnings
    references = {alias: Reference(open_data(other), alias) for alias, other in args.ref}
    options, as_judged = read_options(args), lambda source: source
    if dataset:
        from dq.pipeline import RunContext
        from dq.pipeline.rows.deletes import as_rules_see

        references = RunContext().references.available(dataset) | references
        as_judged = partial(as_rules_see, dataset)
        if dataset.select and options == ReadOptions():
            options = dataset.read_options()
    unfit, on_an_end = settled(
        open_data(args.data, options),
        lambda source: against_data(ruleset, as_judged(source), Options(references), args.data),
    )
    told = {(each.line, each.column) for each in mistakes}
    mistakes += [each for each in unfit if (each.line, each.column) not in told]
    ends = {(at.line, at.column): at.message for at in on_an_end}
    return mistakes + [
        replace(each, message=f"{each.message}, and {ends[each.line, each.column]}")
        if (each.line, each.column) in ends and each.message.startswith("between")
        else each
        for each in warnings
    ]
