"""dq lint: every mistake in a ruleset, located."""

import argparse
import os
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from dq.cli.options import add_config, add_evaluation_options, add_json
from dq.cli.output import print_json
from dq.cli.reading import add_read_options, read_options
from dq.core.source import settled
from dq.dqdl.diagnostics import Diagnostic, in_text_order
from dq.dqdl.traps import traps
from dq.engine import Options, Reference
from dq.engine.diagnosis import against_data, unrunnable
from dq.ingest import open_data
from dq.rules import rulesets

if TYPE_CHECKING:
    from dq.config import Dataset


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example:\n  dq lint orders.dqdl --data orders.parquet\n\n"
        "Exit status: 0 with at most warnings, 2 with errors."
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="a rules file")
    parser.add_argument("--data", help="also check columns and types against this data")
    parser.add_argument("--strict", action="store_true", help="count warnings as errors")
    add_evaluation_options(parser)
    add_config(parser)
    add_json(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    found = in_text_order(each for path in args.files for each in _lint(path, args))
    errors = sum(each.severity == "error" for each in found)
    if args.json:
        names = ("source", "line", "column", "severity", "message", "hint")
        print_json([{name: asdict(each)[name] for name in names} for each in found])
    else:
        counts = {"error": errors, "warning": len(found) - errors}
        summary = ", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items() if n)
        print(*found, f"{summary or 'No mistakes'}.", sep="\n\n")
    return 2 if errors or (args.strict and found) else 0


def _lint(path: str, args: argparse.Namespace) -> list[Diagnostic]:
    ruleset, mistakes = rulesets.salvage(rulesets.read_text(path), path)
    dataset = _dataset_using(path, args.config)
    key = dataset.key if dataset and dataset.order_by else ()
    composite = dataset.composite if dataset and args.composite == "column" else args.composite
    warnings = [*ruleset.warnings, *traps(ruleset, composite, key)]
    mistakes += unrunnable(ruleset)
    if not args.data:
        return mistakes + warnings
    references = {alias: Reference(open_data(other), alias) for alias, other in args.ref}
    if dataset:
        from dq.pipeline import RunContext

        references = RunContext().references(dataset) | references
    unfit, on_an_end = settled(
        open_data(args.data, read_options(args)),
        lambda source: against_data(ruleset, source, Options(references), args.data),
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


def _dataset_using(path: str, config_path: str) -> "Dataset | None":
    """The project's dataset that has this rules file, if there is a project."""
    if config_path == "dq.yaml" and not os.path.exists(config_path):
        return None
    from dq import config

    project = config.load(config_path)
    for dataset in project.datasets.values():
        if os.path.abspath(path) in (os.path.abspath(project.locate(f)) for f in dataset.rules):
            return dataset
    return None
