"""Each metric beside the range that the partitions before it led one to expect."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dq.core.partition import Partition
from dq.core.series import Point
from dq.engine.forecasts import Band, forecast
from dq.report.days import Entry

ROW_COUNT = "Dataset.*.RowCount"
MOST_METRICS = 40
# Each band is a model fitted afresh, so their number is what a report's time depends on. A page
# has this many for its row counts, and as many again for its other metrics.
MOST_BANDS = 1200


@dataclass(frozen=True)
class BandedPoint:
    partition: Partition
    x: str
    value: float
    observed: bool = False  # The gate flagged it, which counts where no band is drawn.
    band: Band | None = None

    @property
    def flagged(self) -> bool:
        return not self.band.contains(self.value) if self.band else self.observed


def values_of(entries: Sequence[Entry]) -> dict[str, list[BandedPoint]]:
    """Blocked dates count here, though they are in no baseline: they are the ones to look at."""
    found: dict[str, list[BandedPoint]] = defaultdict(list)
    for entry in entries:
        observed = entry.observed
        for name, value in entry.latest.metrics.items():
            if math.isfinite(value):
                found[name].append(BandedPoint(entry.partition, entry.x, value, name in observed))
    return found


def readings_of(
    values: Mapping[str, list[BandedPoint]],
    history: Mapping[str, list[Point]],
    mode: str,
    most_bands: int,
) -> dict[str, list[BandedPoint]]:
    """The row count has bands on its last `most_bands` points. The others share as many."""

    def rank(name: str) -> tuple[bool, bool, bool, str]:
        calm = not any(reading.observed for reading in values[name])
        return name != ROW_COUNT, calm, len({r.value for r in values[name]}) == 1, name

    names = sorted(values, key=rank)[:MOST_METRICS]
    return {
        name: _banded(
            values[name],
            [point for point in history.get(name, []) if not point.excluded],
            mode,
            max(most_bands if name == ROW_COUNT else most_bands // len(names), 1),
        )
        for name in names
    }


def _banded(
    values: Sequence[BandedPoint], baseline: Sequence[Point], mode: str, recent: int
) -> list[BandedPoint]:
    # A forecast reads only its own kind, which is quicker to sort out once.
    earlier: dict[tuple[str, int | None], list[Point]] = defaultdict(list)
    coming, readings = [(point.partition, point) for point in reversed(baseline)], []
    for index, reading in enumerate(values):
        at = reading.partition
        while coming and coming[-1][0] < at:
            before, point = coming.pop()
            earlier[before.unit, before.hour].append(point)
        is_recent = index >= len(values) - recent
        band = forecast(earlier[at.unit, at.hour], at, mode) if is_recent else None
        finite = band and all(map(math.isfinite, (band.expected, band.lower, band.upper)))
        readings.append(replace(reading, band=band) if finite else reading)
    return readings
