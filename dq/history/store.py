"""A dataset's metrics by date: each date's last published attempt, one point a series."""

from collections import defaultdict
from datetime import date
from typing import TYPE_CHECKING

from dq.history.series import Point

if TYPE_CHECKING:
    from dq.config import Dataset
    from dq.lake.ledger import Ledger


def before(dataset: "Dataset", ledger: "Ledger", day: date) -> dict[str, list[Point]]:
    """What `day` is judged against: the earlier published dates, less the excluded points."""
    return {
        name: [point for point in points if point.day < day and not point.excluded]
        for name, points in series(dataset, ledger).items()
    }


def series(dataset: "Dataset", ledger: "Ledger") -> dict[str, list[Point]]:
    """Every published date's points, oldest first, with the excluded ones marked."""
    found = defaultdict(list)
    for day, attempt in sorted(ledger.published().items()):
        for name, value in attempt.metrics.items():
            found[name].append(Point(day, value))
    return dict(found)
