"""What the lake must hold, worked out row by row in memory.

A row is (id, ts, v, notes). Its notes are its file's: a value for each of some columns, which are
known by number here, so that a rename changes nothing. A delete is (id, ts, GONE, ()).
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime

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
    header: tuple = field(default=(), repr=False)  # What its notes are called.
    text: str = field(default="", repr=False)
    modified: datetime | None = field(default=None, compare=False, repr=False)
    identities: tuple = field(
        default=(), repr=False
    )  # Of its rows: equal if they are written alike.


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
    is_repeat: bool = False  # Of another partition's file.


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
    raw: dict = field(default_factory=dict)  # By partition and name.
    repairs: dict = field(default_factory=lambda: defaultdict(dict))  # By partition and content.
    discarded: dict = field(default_factory=lambda: defaultdict(dict))  # Their keys, likewise.
    # Of snapshots: file names, by partition, file and position.
    lasting: dict = field(default_factory=dict)
    waived: dict = field(default_factory=lambda: defaultdict(list))  # Deliveries, by partition.
    published: dict = field(default_factory=dict)
    blocked: dict = field(default_factory=dict)
    erased: set = field(default_factory=set)  # Of (a row's index, a value).

    @property
    def rules(self):
        return (
            f'ColumnValues "v" >= {self.least_value} with threshold >= 0, '
            f'RowCount > {self.least_rows} labels=["on_fail"="block"]'
        )

    def delivery(self, partition):
        return sorted(map(repr, self.raw[partition].values()))

    def records(self, partition):
        """By file and position. None is a discarded record."""
        carried = {at: self.repairs[o[:2]][o[2]] for at, o in self.carried(partition).items()}
        return {
            (name, at): row if row in (None, BLANKED) else (*self.as_read(row), file.notes)
            for name, file in self.raw[partition].items()
            for at, raw in enumerate(file.rows, 1)
            for row in [self.repairs[partition, file].get(at, carried.get((name, at), raw))]
        }

    def carried(self, partition):
        """For a snapshot's records, the place in `lasting` of an identical one that is repaired."""
        latest, copies, found = {}, Counter(), {}
        for origin in sorted(self.lasting, key=lambda o: (o[0], self.lasting[o], o[2])):
            when, file, at = origin
            if when < partition or (when == partition and file not in self.raw[partition].values()):
                beside = [o for o in latest.get(file.identities[at - 1], ()) if o[0] == when]
                latest[file.identities[at - 1]] = [*beside, origin]

        def origin_of(identity, copy):
            when, file, at = origin = latest[identity][min(copy, len(latest[identity]) - 1)]
            result = self.repairs[when, file][at], file.notes, None
            return (
                origin_of(result, copy)
                if result in latest and latest[result][0][0] > when
                else origin
            )

        for name, file in sorted(self.raw[partition].items()):
            for at, identity in enumerate(file.identities, 1):
                if identity in latest and at not in self.repairs[partition, file]:
                    found[name, at] = origin_of(identity, copies[identity])
                    copies[identity] += 1
        return found

    def standing(self):
        """The latest published snapshot, and the blocked ones after it."""
        judged = {*self.published, *self.blocked}
        return {
            partition
            for partition in judged
            if not any(other > partition for other in self.published)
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
        """What is stored loses the records. Nothing takes their place within their partitions.

        Nothing tells whose the `blanked` ones were, which are places by partition and outcome.
        """
        self.erased.add((index, value))
        for verdicts in (self.published, self.blocked):
            for partition, verdict in verdicts.items():
                gone = {at for at, row in verdict.records.items() if self.is_erased(row)}
                gone -= blanked[partition, verdict.outcome]
                gone |= {  # A correction tells whose the record is that it replaces.
                    (name, at)
                    for name, file in verdict.files.items()
                    for at, row in self.repairs[partition, file].items()
                    if row and self.is_erased(row)
                }
                lost = {row[0] for row in verdict.winners if self.is_erased(row)}
                verdicts[partition] = replace(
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
        for partition, verdict in self.published.items():
            winners = [row for row in verdict.winners if row[0] not in gone]
            self.published[partition] = replace(verdict, winners=winners, kept=verdict.kept - gone)

    def retract(self, partition):
        self.published.pop(partition, None)
        self.blocked.pop(partition, None)

    def has_lost_files(self, partition):
        before, now = (
            self.published[partition].files if partition in self.published else {},
            self.raw.get(partition, {}),
        )
        kept = [file for file in before.values() if file in now.values()]
        return bool(kept) and any(n not in now and f not in kept for n, f in before.items())

    def has_a_copy(self, partition):
        files = [file for file in self.raw[partition].values() if file.rows]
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

    def judge(self, partition, may_withdraw, drop_missing=False, repeat=None):
        """`repeat` is the outcome, if its file repeats another partition's."""
        records, is_repeat = self.records(partition), bool(repeat)
        is_idle = (
            not (records or self.snapshot or partition in self.published)
            and partition.unit == "file"
        )
        if repeat == "skipped" or is_idle:
            return Verdict("skipped", {}, 0, [], set(), [], [], 0, False, is_repeat=is_repeat)
        erased = [at for at, row in records.items() if row and self.is_erased(row)]
        rows = {at: row for at, row in records.items() if row is not None and at not in erased}
        deletes = {
            at: (r[0], self.rank(r), GONE, ()) for at, r in rows.items() if self.is_delete(r)
        }
        passing = {at: deletes.get(at, row) for at, row in rows.items() if self.passes(row)}
        winners, clashing = self.settle(passing) if self.keyed else (list(passing.values()), [])
        failed = [at for at in rows if at not in passing or at in clashing]
        kept = {rows[at][0] for at in failed}
        kept |= {
            k
            for file in self.raw[partition].values()
            for k in self.discarded[partition, file].values()
        }
        origins = self.carried(partition).values()
        kept |= {self.discarded[o[:2]][o[2]] for o in origins if o[2] in self.discarded[o[:2]]}
        lost = not drop_missing and self.has_lost_files(partition)
        files, discarded = dict(self.raw[partition]), len(records) - len(rows) - len(erased)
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
            is_repeat,
        )

        gone, had = self.taken_back(partition, verdict)
        waived = self.delivery(partition) in self.waived[partition]
        leaving = self.leaving(partition, verdict)
        leaving -= set() if self.snapshot else self.withdrawn(partition, verdict)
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
            or repeat
            or self.has_a_copy(partition)
        ):
            return replace(verdict, outcome="blocked", held=[at for at in rows if at not in failed])
        return verdict

    def taken_back(self, partition, verdict):
        """How many of its rows and winning deletes a delivery takes back, and of how many."""
        had = [row for owner, row in self.curated() if owner == partition]
        if not self.keyed:
            if self.is_anew(partition):
                return (Counter(had) - Counter(verdict.winners)).total(), len(had)
            return max(0, len(had) - len(verdict.winners)), len(had)
        deleted = self.deleted_by(partition)
        undone = (deleted - {row[0] for row in verdict.winners}) | self.revived(partition, verdict)
        return len(self.withdrawn(partition, verdict)) + len(undone), len(had) + len(deleted)

    def is_anew(self, partition):
        """Whether no published file is left, by content or, where paths have dates, by name."""
        before, now = (
            self.published[partition].files if partition in self.published else {},
            self.raw[partition],
        )
        names = () if partition.arrival else now
        return not any(name in names or file in now.values() for name, file in before.items())

    def deleted_by(self, partition):
        winners = () if self.snapshot else self.winners()
        return {row[0] for owner, row in winners if owner == partition and self.is_delete(row)}

    def revived(self, partition, verdict):
        """The keys that it has deleted, and that another partition's row would take again."""
        after = replace(self, published=self.published | {partition: verdict}).curated()
        return self.deleted_by(partition) & {row[0] for owner, row in after if owner != partition}

    def as_of(self, partition):
        """Curated without its later partitions. Before the first partition, that one."""
        last = max(partition, min(self.published))
        return replace(
            self, published={d: v for d, v in self.published.items() if d <= last}
        ).curated()

    def withdrawn(self, partition, verdict):
        """The keys that the partition has in curated, and has no version of any more."""
        had = {row[0] for owner, row in self.curated() if owner == partition}
        return had - {row[0] for row in verdict.winners}

    def leaving(self, partition, verdict):
        """The keys that curated would lose."""
        after = replace(self, published=self.published | {partition: verdict}).curated()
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

    def decide(self, partition, verdict):
        self.blocked.pop(partition, None)
        if verdict.outcome != "skipped":
            (self.published if verdict.outcome == "published" else self.blocked)[partition] = (
                verdict
            )

    def curated(self):
        return [(partition, row) for partition, row in self.winners() if not self.is_delete(row)]

    def winners(self):
        """Each key's best version, with its partition."""
        rows = [
            (partition, row)
            for partition, verdict in self.published.items()
            for row in verdict.winners
        ]
        if not self.keyed:
            return rows
        if not self.snapshot:
            by_rank = sorted(rows, key=lambda owner: (self.rank(owner[1]), owner[0]))
            return list({row[0]: (partition, row) for partition, row in by_rank}.values())
        table = {}
        for partition, verdict in sorted(self.published.items()):
            table = {key: owner for key, owner in table.items() if key in verdict.kept}
            table |= {row[0]: (partition, row) for row in verdict.winners}
        return list(table.values())

    def open_rows(self, partition):
        is_outdated = self.snapshot and partition not in self.standing()
        verdicts = filter(
            None, [not is_outdated and self.published.get(partition), self.blocked.get(partition)]
        )
        return [
            (status, *at)
            for verdict in verdicts
            for status, places in (("failed", verdict.failed), ("held", verdict.held))
            for at in places
        ]
