"""Plans all rules into shared scans and runs them.

prepare (references, queries, repeated keys) -> scan each shard -> merge the states -> verdicts
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from dq.dqdl.model import Ruleset
from dq.engine.executor import Executor
from dq.engine.judged import Judged
from dq.engine.observations import observe
from dq.engine.options import Options
from dq.engine.plan import prepare
from dq.engine.results import AnalyzerResult, Evaluation, RuleResult
from dq.engine.series import metric_name, reveals_values
from dq.engine.verdicts import Verdicts
from dq.source import Source

__all__ = [
    "AnalyzerResult",
    "Evaluation",
    "Executor",
    "Judged",
    "Options",
    "RuleResult",
    "metric_name",
    "reveals_values",
    "run",
]


def run(
    source: Source, ruleset: Ruleset, options: Options, sink: Callable[[Judged], Any] | None = None
) -> Evaluation:
    """Judge a source. `sink` is called with each batch, on any thread. Lets `Outgrown` through."""
    started = datetime.now(UTC)
    plan = prepare(source, ruleset, options)
    known_faults = len(plan.steps.faults)
    state, cells = plan.scan(sink)
    if len(plan.steps.faults) > known_faults and state.batches > 1 and not sink:
        # A rule broke part of the way through: take back the rows that it had failed.
        state, cells = plan.scan(None)
    verdicts = Verdicts(plan, state.rows, cells)
    analyzers = zip(plan.analyzers, map(AnalyzerResult, ruleset.analyzers), strict=True)
    scored = plan.scored_columns if state.rows else []
    return Evaluation(
        rules=[verdicts.rule(bound) for bound in plan.rules],
        analyzers=[verdicts.analyzer(parts, result) for parts, result in analyzers],
        rows=state.rows,
        failed_rows=cells["failed rows"],
        misfit_rows=cells["misfit rows"],
        misfits=dict(sorted(state.misfits.items())),
        rejects=state.rejects,
        first_reject=state.first_reject,
        column_scores={
            name: (state.rows - cells[f"failed column {name}"]) / state.rows for name in scored
        },
        series=verdicts.series,
        distributions=verdicts.distributions,
        observations=observe(verdicts.watched, verdicts.distributions, options),
        started=started,
        completed=datetime.now(UTC),
        sunk=state.visited,
        judged=plan.judged,
    )
