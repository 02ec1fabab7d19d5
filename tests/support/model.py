"""What the lake must hold, worked out row by row in memory.

A row is (id, ts, v, notes). Its notes are its file's: a value for each of some columns, which are
known by number here, so that a rename changes nothing.
"""

from collections import defaultdict
from dataclasses import dataclass, field

JUNK = "x"
LIMIT = 0.5


@dataclass(frozen=True)
class File:
    rows: tuple  # Of (id, ts, v).
    notes: tuple = ()  # Of (column, value).


@dataclass
class Verdict:
    outcome: str
    files: dict
    read: int
    winners: list
    failed: list  # Of (file name, position).
    held: list
    discarded: int
    lost: bool  # Whether it was blocked for having lost files.


@dataclass
class Model:
    keyed: bool
    ordered: bool
    least_value: int = 0
    least_rows: int = 0
    raw: dict = field(default_factory=dict)  # By date and name.
    repairs: dict = field(default_factory=lambda: defaultdict(dict))  # By date and content.
    waived: dict = field(default_factory=lambda: defaultdict(list))  # Deliveries, by date.
    published: dict = field(default_factory=dict)
    blocked: dict = field(default_factory=dict)

    @property
    def rules(self):
        return (
            f'ColumnValues "v" >= {self.least_value} with threshold >= 0, '
            f'RowCount > {self.least_rows} labels=["on_fail"="block"]'
        )

    def delivery(self, day):
        return sorted(map(repr, self.raw[day].values()))

    def records(self, day):
        """By file and position. None is a discarded record."""
        return {
            (name, at): row and (*row, file.notes)
            for name, file in self.raw[day].items()
            for at, row in (dict(enumerate(file.rows, 1)) | self.repairs[day, file]).items()
        }

    def has_lost_files(self, day):
        before, now = self.published[day].files if day in self.published else {}, self.raw[day]
        kept = [file for file in before.values() if file in now.values()]
        return bool(kept) and any(n not in now and f not in kept for n, f in before.items())

    def has_a_copy(self, day):
        files = [file for file in self.raw[day].values() if file.rows]
        return len(set(files)) < len(files)

    def passes(self, row):
        key, order, value, _ = row
        has_key = (key is not None or not self.keyed) and (order is not None or not self.ordered)
        return has_key and value not in (None, JUNK) and value >= self.least_value

    def rank(self, row):
        return row[1] if self.ordered else 0

    def judge(self, day, may_withdraw, drop_missing=False):
        records = self.records(day)
        rows = {at: row for at, row in records.items() if row is not None}
        passing = {at: row for at, row in rows.items() if self.passes(row)}
        winners, clashing = self.settle(passing) if self.keyed else (list(passing.values()), [])
        failed = [at for at in rows if at not in passing or at in clashing]
        had = [row for dated, row in self.curated() if dated == day]
        if self.keyed:
            gone = len({row[0] for row in had} - {row[0] for row in winners})
        else:
            gone = max(0, len(had) - len(winners))
        lost = not drop_missing and self.has_lost_files(day)
        blocked = (
            len(rows) <= self.least_rows
            or (len(failed) > LIMIT * len(rows) and self.delivery(day) not in self.waived[day])
            or (not may_withdraw and gone > LIMIT * len(had))
            or lost
            or self.has_a_copy(day)
        )
        held = [at for at in rows if at not in failed] if blocked else []
        outcome, read = "blocked" if blocked else "published", len(records)
        return Verdict(
            outcome, dict(self.raw[day]), read, winners, failed, held, read - len(rows), lost
        )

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
            (status, *at)
            for verdict in verdicts
            for status, places in (("failed", verdict.failed), ("held", verdict.held))
            for at in places
        ]
