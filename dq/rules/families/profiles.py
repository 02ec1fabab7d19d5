"""Many metrics at once, and metrics against their history."""

from collections.abc import Callable

import polars as pl

from dq.core.errors import did_you_mean
from dq.dqdl.items import ALIASES
from dq.rules.context import Data
from dq.rules.errors import RuleError
from dq.rules.families import completeness, dimensions, statistics, uniqueness, values
from dq.rules.measure import Measure
from dq.rules.registry import rule_type, rule_types


@rule_type('AllStatistics "amount"', rule=False, analyzer=True)
def all_statistics(data: Data, column: str) -> Measure:
    """RowCount, ColumnCount, Completeness and Uniqueness.

    For numbers also Minimum, Maximum, Entropy, Mean, StandardDeviation and Sum; for text,
    MinimumLength and MaximumLength.
    """
    field = data.field(column)
    of_column: list[Callable[[Data, str], Measure]] = [
        completeness.completeness,
        uniqueness.uniqueness,
    ]
    if field.dtype.is_numeric():
        of_column += [values.column_values, uniqueness.entropy, statistics.mean]
        of_column += [statistics.standard_deviation, statistics.sum_]
    elif field.dtype == pl.String:
        of_column.append(values.column_length)
    parts = [dimensions.row_count(data), dimensions.column_count(data)]
    parts += [measure(data, column) for measure in of_column]
    return Measure([metric for part in parts for metric in part.metrics])


@rule_type('DetectAnomalies "Mean" "amount"')
def detect_anomalies(data: Data, analyzer: str, *parameters: str) -> Measure:
    """An analyzer's metrics stay within the range that their history predicts.

    It passes until there are three earlier values.
    """
    watchable = {
        name: each
        for name, each in rule_types().items()
        if each.signature.analyzer and each.signature.rule
    }
    if not (watched := watchable.get(ALIASES.get(analyzer, analyzer))):
        problem = f"DetectAnomalies cannot watch {analyzer}"
        raise RuleError(problem, did_you_mean(analyzer, watchable), analyzer)
    fewest, most = watched.signature.fewest, watched.signature.most
    if len(parameters) < fewest or (most is not None and len(parameters) > most):
        usage = " ".join(watched.signature.parameters) or "no parameters"
        raise RuleError(f"{analyzer} takes {usage}", "", analyzer)
    data.analyzing = True
    return Measure(watched.measure(data, *parameters).metrics, forecast=True)
