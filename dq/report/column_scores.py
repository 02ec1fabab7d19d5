"""Each column's scores over a dataset's partitions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dq.core.records import ColumnScore
from dq.report.days import Entry


@dataclass(frozen=True)
class ColumnTrend:
    name: str
    scores: list[tuple[Entry, ColumnScore]]  # Oldest first.

    @property
    def latest(self) -> ColumnScore:
        return self.scores[-1][1]

    @property
    def lowest(self) -> float:
        return min(each.score for _, each in self.scores)

    @property
    def missed(self) -> int:
        return sum(each.missed for _, each in self.scores)


def columns_of(entries: Sequence[Entry]) -> list[ColumnTrend]:
    """By now: those under their target, then the lowest. Those no longer scored come last."""
    seen = defaultdict(list)
    for entry in entries:
        for name, score in entry.latest.column_scores.items():
            seen[name].append((entry, score))
    columns = (ColumnTrend(name, scores) for name, scores in seen.items())
    now = next((e.latest.column_scores for e in reversed(entries) if e.latest.column_scores), {})

    def rank(c: ColumnTrend) -> tuple[bool, bool, float, float, str]:
        return c.name not in now, not c.latest.missed, c.latest.score, c.lowest, c.name

    return sorted(columns, key=rank)
