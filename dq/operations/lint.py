"""`dq lint`: every mistake in a ruleset, and in a dataset's select and delete_when, located."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from dq import storage
from dq.core.errors import ConfigError, SettingError
from dq.core.source import settled
from dq.dqdl.diagnostics import Diagnostic, Span, in_text_order
from dq.dqdl.traps import traps, unique_in_one_partition
from dq.engine import Options, Reference
from dq.engine.diagnosis import against_data, unrunnable
from dq.ingest import ReadOptions, open_data
from dq.rules import rulesets
from dq.rules.registry import is_row_operand

if TYPE_CHECKING:
    from dq.config import Dataset


@dataclass(frozen=True)
class Against:
    """What the rules are to be run on, as far as the user has said."""

    data: str | None
    references: dict[str, str]
    composite: str
    read: ReadOptions


def lint(files: Sequence[str], config_path: str, against: Against) -> list[Diagnostic]:
    """Without files, those of the project."""
    jobs = _jobs(files, config_path, against)
    return in_text_order({str(d): d for job in jobs for d in _lint(*job, against)}.values())


def _jobs(
    files: Sequence[str], config_path: str, against: Against
) -> list[tuple[str, "Dataset | None"]]:
    """Each rules file, with each of the project's datasets that has it, if there is a project."""
    if files and config_path == "dq.yaml" and not os.path.exists(config_path):
        return [(path, None) for path in files]
    from dq import config
    from dq.pipeline.run_context import load_plugins

    load_plugins(project := config.load(config_path))
    used = [(project.locate(f), each) for each in project.datasets.values() for f in each.rules]
    if not files:
        if against.data and len(project.datasets) > 1:
            raise ConfigError("--data is one dataset's; name its rules file too")
        return [
            (path if storage.is_remote(path) else os.path.relpath(path), each)
            for path, each in used
        ]
    jobs: list[tuple[str, Dataset | None]] = []
    for path in files:
        users = [(path, each) for own, each in used if own in (path, os.path.abspath(path))]
        jobs += users if users else [(path, None)]
    return jobs


def _lint(path: str, dataset: "Dataset | None", against: Against) -> list[Diagnostic]:
    try:
        return _findings(path, dataset, against)
    except SettingError as error:
        assert dataset
        others = _findings(path, None, replace(against, data=None))
        return [_located(error), *others]


def _located(error: SettingError) -> Diagnostic:
    path, line, column = error.place.rsplit(":", 2)
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read()
    start = sum(map(len, text.splitlines(keepends=True)[: int(line) - 1])) + int(column) - 1
    return Span(path, text, start, start + len(error.setting)).error(error.problem)


def _findings(path: str, dataset: "Dataset | None", against: Against) -> list[Diagnostic]:
    ruleset, mistakes = rulesets.salvage(rulesets.read_text(path), path)
    key = dataset.key if dataset and dataset.ranked_by else ()
    composite = (
        dataset.composite if dataset and against.composite == "column" else against.composite
    )
    warnings = [*ruleset.warnings, *traps(ruleset, composite, key, is_row_operand)]
    if not dataset:
        warnings += unique_in_one_partition(ruleset, (), None)
    elif dataset.mode != "snapshot":  # Its partition is the whole table.
        warnings += unique_in_one_partition(ruleset, dataset.key, dataset.own_aliases)
    mistakes += unrunnable(ruleset)
    if dataset:
        dataset.require_sql()
    if not (data := against.data):
        return mistakes + warnings
    references = {n: Reference(open_data(other), n) for n, other in against.references.items()}
    options, as_judged = against.read, lambda source: source
    if dataset:
        from dq.pipeline import RunContext
        from dq.pipeline.rows.deletes import as_rules_see

        references = RunContext().references.available(dataset) | references
        as_judged = partial(as_rules_see, dataset)
        if (dataset.select or dataset.changes) and options == ReadOptions():
            options = dataset.read_options()
    unfit, on_an_end = settled(
        open_data(data, options),
        lambda source: against_data(ruleset, as_judged(source), Options(references), data),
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
