"""Each column's scores over a dataset's dates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from dq.core.records import ColumnScore
from dq.report.days import Day


@dataclass(frozen=True)
class ColumnTrend:
    name: str
    scores: list[tuple[date, ColumnScore]]  # Oldest first.

    @property
    def latest(self) -> ColumnScore:
        return self.scores[-1][1]

    @property
    def lowest(self) -> float:
        return min(each.score for _, each in self.scores)

    @property
    def missed(self) -> int:
        return sum(each.missed for _, each in self.scores)


def columns_of(days: Sequence[Day]) -> list[ColumnTrend]:
    """By now: those under their target, then the lowest. Those no longer scored come last."""
    seen = defaultdict(list)
    for day in days:
        for name, score in day.latest.column_scores.items():
            seen[name].append((day.date, score))
    columns = (ColumnTrend(name, scores) for name, scores in seen.items())
    now = next((d.latest.column_scores for d in reversed(days) if d.latest.column_scores), {})

    def rank(c: ColumnTrend) -> tuple[bool, bool, float, float, str]:
        return c.name not in now, not c.latest.missed, c.latest.score, c.lowest, c.name

    return sorted(columns, key=rank)
