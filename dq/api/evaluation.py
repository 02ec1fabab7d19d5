"""`dq.evaluate`: rules on a frame or a path."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from dq import engine
from dq.api.result import Result
from dq.core.errors import ConfigError
from dq.core.series import Point
from dq.core.source import Source, settled
from dq.dqdl import Ruleset
from dq.ingest import ReadOptions, open_data, read_once
from dq.rules.rulesets import parse

History = Mapping[str, Sequence[float | Point]]


def evaluate(
    data: Any,
    rules: str | Ruleset,
    references: Mapping[str, Any] | None = None,
    now: datetime | None = None,
    composite: str = "column",
    filtered: str = "passed",
    history: History | None = None,
    *,
    distributions: Mapping[str, Any] | None = None,
    read: ReadOptions | None = None,
) -> Result:
    """Judge a pandas or Polars frame, an Arrow table or a path. References are any of those.

    A rule that cannot run is an ERROR in the result, and spares the others. `history` holds each
    metric's earlier values, oldest first; `distributions` an earlier result's, whose bins are kept.
    """
    if not isinstance(rules, str | Ruleset):
        raise ConfigError("rules is DQDL text or a Ruleset; for a file, pass its read_text()")
    if not isinstance(now, datetime | None):
        raise ConfigError(f"now is a datetime, not a {type(now).__name__}")
    ruleset = rules if isinstance(rules, Ruleset) else parse(rules)
    zoned = ReadOptions(timezone=read.timezone) if read else ReadOptions()
    options = engine.Options(
        references={
            alias: engine.Reference(open_data(other, zoned), alias)
            for alias, other in (references or {}).items()
        },
        now=now,
        timezone=zoned.timezone,
        composite=composite,
        filtered=filtered,
        history={} if history is None else _by_series(history),
        distributions=distributions or {},
    )

    def judge(source: Source) -> Result:
        return Result(engine.run(source, ruleset, options), data, source, options.filtered)

    if "customsql" in ruleset.text.lower():  # Each query is a pass of its own.
        return settled(open_data(data, read), judge)
    return read_once(data, read, judge)


def _by_series(history: History) -> History:
    """A key that names no metric would leave its rule to pass on no history."""
    example = 'as in {"Dataset.*.RowCount": [10, 12], "Column.amount.Mean": [41.5]}'
    if not isinstance(history, Mapping):
        raise ConfigError(f"history is a dict of metrics' earlier values, {example}")
    named = {(k if "." in k else f"Dataset.*.{k}"): values for k, values in history.items()}
    for key in named:
        if not key.startswith(("Dataset.", "Column.", "Multicolumn.")):
            raise ConfigError(f'history: "{key}" is not the name of a metric; name it {example}')
    return named
