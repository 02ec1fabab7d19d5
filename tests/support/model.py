"""What the lake must hold, worked out row by row in memory.

A row is (id, ts, v, notes). Its notes are its file's: a value for each of some columns, which are
known by number here, so that a rename changes nothing. A delete is (id, ts, GONE, ()).
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

JUNK = "x"
GONE = 9  # The value that makes a record a delete, if the model has deletes.
LIMIT = 0.5
BLANKED = "blanked"  # A repair whose values were erased.
UNREAD, UNPARSED = "unread", "unparsed"  # The key and the value of a record that cannot be read.


class Malformed(tuple):
    """A row that is written so that it cannot be parsed."""


@dataclass(frozen=True)
class File:
    rows: tuple  # Of (id, ts, v).
    notes: tuple = ()  # Of (column, value).
    number: int = 0  # No two files that were written have the same bytes.


@dataclass
class Verdict:
    outcome: str
    files: dict
    read: int
    winners: list  # One row or delete for each key.
    kept: set  # The keys of its failed and discarded records.
    failed: list  # Of (file name, position).
    held: list
    discarded: int
    lost: bool  # Whether it was blocked for having lost files.
    erased: int = 0
    records: dict = field(default_factory=dict)  # By file name and position.


@dataclass
class Model:
    keyed: bool
    ordered: bool
    least_value: int = 0
    least_rows: int = 0
    deletes: bool = False
    snapshot: bool = False
    typed_key: bool = True  # Whether JUNK as a key is a misfit. If not, it is written as NULL.
    envelope: bool = False  # Whether one misfit spoils all of a row's values.
    max_deleted: float = LIMIT
    raw: dict = field(default_factory=dict)  # By date and name.
    repairs: dict = field(default_factory=lambda: defaultdict(dict))  # By date and content.
    discarded: dict = field(default_factory=lambda: defaultdict(dict))  # Their keys, likewise.
    waived: dict = field(default_factory=lambda: defaultdict(list))  # Deliveries, by date.
    published: dict = field(default_factory=dict)
    blocked: dict = field(default_factory=dict)
    erased: set = field(default_factory=set)  # Of (a row's index, a value).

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
            (name, at): row if row in (None, BLANKED) else (*self.as_read(row), file.notes)
            for name, file in self.raw[day].items()
            for at, row in (dict(enumerate(file.rows, 1)) | self.repairs[day, file]).items()
        }

    def as_read(self, row):
        if isinstance(row, Malformed):
            return UNREAD, None, UNPARSED
        if self.envelope and (row[2] == JUNK or (row[0] == JUNK and self.typed_key)):
            return UNREAD, None, JUNK
        return row

    def is_erased(self, row):
        return row == BLANKED or any(row[index] == value for index, value in self.erased)

    def erase(self, index, value, blanked):
        """What is stored loses the records. Nothing takes their place within their dates.

        Nothing tells whose the `blanked` ones were, which are places by date and outcome.
        """
        self.erased.add((index, value))
        for verdicts in (self.published, self.blocked):
            for day, verdict in verdicts.items():
                gone = {at for at, row in verdict.records.items() if self.is_erased(row)}
                gone -= blanked[day, verdict.outcome]
                gone |= {  # A correction tells whose the record is that it replaces.
                    (name, at)
                    for name, file in verdict.files.items()
                    for at, row in self.repairs[day, file].items()
                    if row and self.is_erased(row)
                }
                lost = {row[0] for row in verdict.winners if self.is_erased(row)}
                verdicts[day] = replace(
                    verdict,
                    winners=[row for row in verdict.winners if not self.is_erased(row)],
                    kept={key for key in verdict.kept - lost if (0, key) not in self.erased},
                    failed=[at for at in verdict.failed if at not in gone],
                    held=[at for at in verdict.held if at not in gone],
                )

    def forget_keys_without_rows(self, is_forgotten):
        rows = (row for verdict in self.published.values() for row in verdict.winners)
        rowless = {1, 2, 3, 4} - {row[0] for row in rows if not self.is_delete(row)}
        gone = set(filter(is_forgotten, rowless)) if self.snapshot else set()
        for day, verdict in self.published.items():
            winners = [row for row in verdict.winners if row[0] not in gone]
            self.published[day] = replace(verdict, winners=winners, kept=verdict.kept - gone)

    def retract(self, day):
        self.published.pop(day, None)
        self.blocked.pop(day, None)

    def has_lost_files(self, day):
        before, now = self.published[day].files if day in self.published else {}, self.raw[day]
        kept = [file for file in before.values() if file in now.values()]
        return bool(kept) and any(n not in now and f not in kept for n, f in before.items())

    def has_a_copy(self, day):
        files = [file for file in self.raw[day].values() if file.rows]
        return len(set(files)) < len(files)

    def is_delete(self, row):
        return self.deletes and row[2] == GONE

    def passes(self, row):
        key, order, value, _ = row
        has_key = key != JUNK if self.typed_key else True
        has_key &= key not in (None, JUNK) or not self.keyed
        has_order = order is not None or not self.ordered
        return (
            has_key
            and has_order
            and value not in (None, JUNK, UNPARSED)
            and value >= self.least_value
        )

    def rank(self, row):
        return row[1] if self.ordered else 0

    def judge(self, day, may_withdraw, drop_missing=False):
        records = self.records(day)
        erased = [at for at, row in records.items() if row and self.is_erased(row)]
        rows = {at: row for at, row in records.items() if row is not None and at not in erased}
        deletes = {
            at: (r[0], self.rank(r), GONE, ()) for at, r in rows.items() if self.is_delete(r)
        }
        passing = {at: deletes.get(at, row) for at, row in rows.items() if self.passes(row)}
        winners, clashing = self.settle(passing) if self.keyed else (list(passing.values()), [])
        failed = [at for at in rows if at not in passing or at in clashing]
        kept = {rows[at][0] for at in failed}
        kept |= {k for file in self.raw[day].values() for k in self.discarded[day, file].values()}
        lost = not drop_missing and self.has_lost_files(day)
        files, discarded = dict(self.raw[day]), len(records) - len(rows) - len(erased)
        verdict = Verdict(
            "published",
            files,
            len(records),
            winners,
            kept,
            failed,
            [],
            discarded,
            lost,
            len(erased),
            rows,
        )

        gone, had = self.taken_back(day, verdict)
        waived = self.delivery(day) in self.waived[day]
        leaving = self.leaving(day, verdict)
        leaving -= set() if self.snapshot else self.withdrawn(day, verdict)
        unreadable = (UNREAD, JUNK) if self.typed_key else (UNREAD,)
        unknown = self.snapshot and any(rows[at][0] in unreadable for at in failed)
        judged = [at for at, row in rows.items() if at not in deletes and row[2] != UNPARSED]
        if (
            not (rows or erased)
            or ((judged or rows and not deletes) and len(judged) <= self.least_rows)
            or (len(failed) > LIMIT * len(rows) and not waived)
            or (not may_withdraw and gone > LIMIT * had)
            or (
                len(leaving) > (0 if unknown else self.max_deleted) * len(self.curated())
                and not waived
            )
            or lost
            or self.has_a_copy(day)
        ):
            return replace(verdict, outcome="blocked", held=[at for at in rows if at not in failed])
        return verdict

    def taken_back(self, day, verdict):
        """How many of the date's rows and winning deletes a delivery takes back, and of how many."""
        had = [row for dated, row in self.curated() if dated == day]
        if not self.keyed:
            if self.is_anew(day):
                return (Counter(had) - Counter(verdict.winners)).total(), len(had)
            return max(0, len(had) - len(verdict.winners)), len(had)
        deleted = self.deleted_by(day)
        undone = (deleted - {row[0] for row in verdict.winners}) | self.revived(day, verdict)
        return len(self.withdrawn(day, verdict)) + len(undone), len(had) + len(deleted)

    def is_anew(self, day):
        """Whether no published file is left, by name or by content."""
        before, now = self.published[day].files if day in self.published else {}, self.raw[day]
        return not any(name in now or file in now.values() for name, file in before.items())

    def deleted_by(self, day):
        winners = () if self.snapshot else self.winners()
        return {row[0] for dated, row in winners if dated == day and self.is_delete(row)}

    def revived(self, day, verdict):
        """The keys that the date has deleted, and that another date's row would take again."""
        after = replace(self, published=self.published | {day: verdict}).curated()
        return self.deleted_by(day) & {row[0] for dated, row in after if dated != day}

    def as_of(self, day):
        """Curated without its later dates. Before the first date, that one."""
        last = max(day, min(self.published))
        return replace(
            self, published={d: v for d, v in self.published.items() if d <= last}
        ).curated()

    def withdrawn(self, day, verdict):
        """The keys that the date has in curated, and has no version of any more."""
        had = {row[0] for dated, row in self.curated() if dated == day}
        return had - {row[0] for row in verdict.winners}

    def leaving(self, day, verdict):
        """The keys that curated would lose."""
        after = replace(self, published=self.published | {day: verdict}).curated()
        return (
            {row[0] for _, row in self.curated()} - {row[0] for _, row in after}
            if self.keyed
            else set()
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
        return [(day, row) for day, row in self.winners() if not self.is_delete(row)]

    def winners(self):
        """Each key's best version, with its date."""
        rows = [(day, row) for day, verdict in self.published.items() for row in verdict.winners]
        if not self.keyed:
            return rows
        if not self.snapshot:
            by_rank = sorted(rows, key=lambda dated: (self.rank(dated[1]), dated[0]))
            return list({row[0]: (day, row) for day, row in by_rank}.values())
        table = {}
        for day, verdict in sorted(self.published.items()):
            table = {key: dated for key, dated in table.items() if key in verdict.kept}
            table |= {row[0]: (day, row) for row in verdict.winners}
        return list(table.values())

    def open_rows(self, day):
        verdicts = filter(None, [self.published.get(day), self.blocked.get(day)])
        return [
            (status, *at)
            for verdict in verdicts
            for status, places in (("failed", verdict.failed), ("held", verdict.held))
            for at in places
        ]
