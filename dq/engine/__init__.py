"""Plans all rules into shared scans and runs them.

prepare (references, queries, repeated keys) -> scan each shard -> merge the states -> verdicts
"""

from collections.abc import Callable
from typing import Any

from dq.dqdl.model import Ruleset
from dq.engine.judged import Judged
from dq.engine.options import Options
from dq.engine.results import AnalyzerResult, Evaluation, RuleResult
from dq.engine.series import metric_name, reveals_values
from dq.engine.tally import Tally, measure
from dq.parallel import Executor
from dq.source import Source

__all__ = [
    "AnalyzerResult",
    "Evaluation",
    "Executor",
    "Judged",
    "Options",
    "RuleResult",
    "Tally",
    "measure",
    "metric_name",
    "reveals_values",
    "run",
]


def run(
    source: Source, ruleset: Ruleset, options: Options, sink: Callable[[Judged], Any] | None = None
) -> Evaluation:
    """Judge a source. `sink` is called with each batch, on any thread. Lets `Outgrown` through."""
    return measure(source, ruleset, options, sink).evaluation()
