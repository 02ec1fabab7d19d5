"""`dq.evaluate`: rules on a frame or a path."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from dq import engine
from dq.dqdl import Ruleset, parse
from dq.history.series import Point
from dq.ingest import ReadOptions, open_data
from dq.result import Result
from dq.source import Source, settled


def evaluate(
    data: Any,
    rules: str | Ruleset,
    references: Mapping[str, Any] | None = None,
    now: datetime | None = None,
    composite: str = "column",
    filtered: str = "passed",
    history: Mapping[str, Sequence[float | Point]] | None = None,
    *,
    distributions: Mapping[str, Any] | None = None,
    read: ReadOptions | None = None,
) -> Result:
    """Judge a pandas or Polars frame, an Arrow table or a path. References are any of those.

    A rule that cannot run is an ERROR in the result, and spares the others. `history` holds each
    metric's earlier values, oldest first; `distributions` an earlier result's, whose bins are kept.
    """
    ruleset = rules if isinstance(rules, Ruleset) else parse(rules)
    options = engine.Options(
        references={alias: open_data(other) for alias, other in (references or {}).items()},
        now=now,
        composite=composite,
        filtered=filtered,
        history=history or {},
        distributions=distributions or {},
    )

    def judge(source: Source) -> Result:
        return Result(engine.run(source, ruleset, options), data, source, options.filtered)

    return settled(open_data(data, read), judge)
