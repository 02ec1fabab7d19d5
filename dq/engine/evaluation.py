"""One evaluation: plan, scan, and the verdicts."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from dq.core.source import Source
from dq.dqdl.ruleset import Ruleset
from dq.engine.judged import Judged
from dq.engine.observations import observe
from dq.engine.plan import prepare
from dq.engine.results import AnalyzerResult, Evaluation
from dq.engine.settings import Options
from dq.engine.verdicts import Verdicts


def run(
    source: Source, ruleset: Ruleset, options: Options, sink: Callable[[Judged], Any] | None = None
) -> Evaluation:
    """Judge a source. `sink` is called with each batch, on any thread. Lets `Outgrown` through."""
    started = datetime.now(UTC)
    one_pass = source.reparsed and not sink and bool(options.executor.buffer_bytes)
    plan = prepare(source, ruleset, options, one_pass)
    known_faults = len(plan.steps.faults)
    state, cells = plan.scan(sink)
    if len(plan.steps.faults) > known_faults and state.batches > 1 and not sink:
        # A rule broke part of the way through: take back the rows that it had failed.
        state, cells = plan.scan(None)
    verdicts = Verdicts(plan, state.rows, cells, state.first)
    analyzers = zip(plan.analyzers, map(AnalyzerResult, plan.ruleset.analyzers), strict=True)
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
        first_rejects=state.first.rejects,
        first_misfits=state.first.misfits,
        column_scores={
            name: (state.rows - cells[f"failed column {name}"]) / state.rows for name in scored
        },
        series=verdicts.series,
        distributions=verdicts.distributions,
        observations=observe(verdicts.watched, verdicts.distributions, plan.options),
        started=started,
        completed=datetime.now(UTC),
        sunk=state.visited,
        judged=plan.judged,
    )
