"""Plans all rules into shared scans and runs them.

prepare (references, queries, repeated keys) -> scan each shard -> merge the states -> verdicts
"""

# ruff: noqa: F401
from dq.engine.evaluation import run
from dq.engine.judged import Judged
from dq.engine.lookups import ScanExecutor
from dq.engine.results import AnalyzerResult, Evaluation, RuleResult
from dq.engine.series_keys import metric_name, reveals_values
from dq.engine.settings import Options
from dq.engine.tables import Reference
