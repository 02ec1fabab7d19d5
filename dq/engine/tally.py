"""What a scan counted. Verdicts come from it, and can be reached again without the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from dq.dqdl.model import Ruleset
from dq.engine.binding import expect_again
from dq.engine.context import carried_over
from dq.engine.judged import Judged
from dq.engine.observations import observe
from dq.engine.options import Options
from dq.engine.plan import Plan, prepare
from dq.engine.results import AnalyzerResult, Evaluation
from dq.engine.scan import State
from dq.engine.verdicts import Verdicts
from dq.source import Source


def measure(
    source: Source, ruleset: Ruleset, options: Options, sink: Callable[[Judged], Any] | None = None
) -> "Tally":
    started = datetime.now(UTC)
    plan = prepare(source, ruleset, options)
    known_faults = len(plan.steps.faults)
    state, cells = plan.scan(sink)
    if len(plan.steps.faults) > known_faults and state.batches > 1 and not sink:
        # A rule broke part of the way through: take back the rows that it had failed.
        state, cells = plan.scan(None)
    return Tally(plan, state, cells, started)


@dataclass(frozen=True)
class Tally:
    plan: Plan
    state: State
    cells: dict[str, Any]
    started: datetime

    def evaluation(self) -> Evaluation:
        plan, state, cells = self.plan, self.state, self.cells
        verdicts = Verdicts(plan, state.rows, cells)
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
            column_scores={
                name: (state.rows - cells[f"failed column {name}"]) / state.rows for name in scored
            },
            series=verdicts.series,
            distributions=verdicts.distributions,
            observations=observe(verdicts.watched, verdicts.distributions, plan.options),
            started=self.started,
            completed=datetime.now(UTC),
            sunk=state.visited,
            judged=plan.judged,
        )

    def without_data(self) -> "Tally":
        """Small enough to send to another machine, and still good for verdicts."""
        state = replace(self.state, cells={}, visited=[])
        return replace(self, plan=self.plan.without_data(), state=state)

    def move_to(self, options: Options) -> bool:
        """Take another history. False, and spoilt, if the scan would have gone otherwise."""
        before = self.plan.options.distributions
        for key in {*before, *options.distributions}:
            if carried_over(before, key) != carried_over(options.distributions, key):
                return False
        self.plan.options = options
        leaves = [each for rule in self.plan.rules for each in rule.walk() if not each.operands]
        return all(expect_again(bound, options) for bound in leaves)
