"""A metric's identity from one run to the next."""

import functools
import math

from dq.core.series import Point
from dq.engine.settings import Options
from dq.rules.registry import rule_types

SEPARATOR = " | "


def series_key(name: str, variant: str = "", where: str | None = None) -> str:
    """The metric's name, then whatever makes it another series than others of that name."""
    parts = [variant, f"where {where}" if where else ""]
    return SEPARATOR.join([name, *(" ".join(part.split()) for part in parts if part)])


def metric_name(key: str) -> str:
    return key.partition(SEPARATOR)[0]


def statistic(key: str) -> str:
    return metric_name(key).rpartition(".")[2]


def reveals_values(key: str) -> bool:
    """Whether the metric can give a cell's value away, as a minimum does. Unknown ones can."""
    return statistic(key) not in _harmless()


@functools.cache
def _harmless() -> set[str]:
    return {name for each in rule_types().values() for name in each.metrics}


def points(key: str, options: Options) -> list[float | Point]:
    found = options.history.get(key)
    if found is None and not options.gate:
        found = options.history.get(metric_name(key))
    usable = (p for p in (() if found is None else found) if not getattr(p, "excluded", None))
    return [point for point in usable if point is not None and math.isfinite(value_of(point))]


def value_of(point: float | Point) -> float:
    return float(point.value if isinstance(point, Point) else point)
