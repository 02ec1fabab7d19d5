"""What the lake must hold, worked out row by row in memory. A row is (id, ts, v)."""

from collections import defaultdict
from dataclasses import dataclass, field

JUNK = "x"
LIMIT = 0.5


@dataclass
class Verdict:
    outcome: str
    read: int
    winners: list
    failed: list  # Positions.
    held: list
    discarded: int


@dataclass
class Model:
    keyed: bool
    ordered: bool
    least_value: int = 0
    least_rows: int = 0
    raw: dict = field(default_factory=dict)
    repairs: dict = field(default_factory=lambda: defaultdict(dict))  # By date and content.
    published: dict = field(default_factory=dict)
    blocked: dict = field(default_factory=dict)

    @property
    def rules(self):
        return (
            f'ColumnValues "v" >= {self.least_value} with threshold >= 0, '
            f'RowCount > {self.least_rows} labels=["on_fail"="block"]'
        )

    def records(self, day):
        """By position. None is a discarded record."""
        return dict(enumerate(self.raw[day], 1)) | self.repairs[day, self.raw[day]]

    def passes(self, row):
        key, order, value = row
        has_key = (key is not None or not self.keyed) and (order is not None or not self.ordered)
        return has_key and value not in (None, JUNK) and value >= self.least_value

    def rank(self, row):
        return row[1] if self.ordered else 0

    def judge(self, day, may_withdraw):
        rows = {at: row for at, row in self.records(day).items() if row is not None}
        passing = {at: row for at, row in rows.items() if self.passes(row)}
        winners, clashing = self.settle(passing) if self.keyed else (list(passing.values()), [])
        failed = [at for at in rows if at not in passing or at in clashing]
        had = [row for dated, row in self.curated() if dated == day]
        if self.keyed:
            gone = len({row[0] for row in had} - {row[0] for row in winners})
        else:
            gone = max(0, len(had) - len(winners))
        blocked = (
            len(rows) <= self.least_rows
            or len(failed) > LIMIT * len(rows)
            or (not may_withdraw and gone > LIMIT * len(had))
        )
        held = [at for at in rows if at not in failed] if blocked else []
        read = len(self.raw[day])
        outcome = "blocked" if blocked else "published"
        return Verdict(outcome, read, winners, failed, held, read - len(rows))

    def settle(self, passing):
        winners, clashing = [], []
        for key in {row[0] for row in passing.values()}:
            versions = {at: row for at, row in passing.items() if row[0] == key}
            for rank in sorted({self.rank(row) for row in versions.values()}, reverse=True):
                tied = {at: row for at, row in versions.items() if self.rank(row) == rank}
                if len(set(tied.values())) == 1:
                    winners.append(tied.popitem()[1])
                    break
                clashing += tied
        return winners, clashing

    def decide(self, day, verdict):
        self.blocked.pop(day, None)
        (self.published if verdict.outcome == "published" else self.blocked)[day] = verdict

    def curated(self):
        rows = [(day, row) for day, verdict in self.published.items() for row in verdict.winners]
        if not self.keyed:
            return rows
        by_rank = sorted(rows, key=lambda dated: (self.rank(dated[1]), dated[0]))
        return list({row[0]: (day, row) for day, row in by_rank}.values())

    def open_rows(self, day):
        verdicts = filter(None, [self.published.get(day), self.blocked.get(day)])
        return [
            (status, at)
            for verdict in verdicts
            for status, positions in (("failed", verdict.failed), ("held", verdict.held))
            for at in positions
        ]
