"""A real lake beside the model of it: what gates both, and what compares them."""

import itertools
import os
from collections import Counter

from support.feeds import FEEDS, KEYS, ORDERS, UNWRAPPED, Spelling
from support.machine.steps import step
from support.model import GONE, JUNK, LIMIT, UNREAD, Model
from support.partitions import Partitions, Seen
from support.project import Project, partition_of, stored_snapshots

from dq import pipeline
from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.ledger import lasting, repairs
from dq.lake.ledger.contents import Contents

DAYS = [Partition(f"2026-06-0{day}") for day in (1, 2, 3, 4, 5)]
BY_HOUR, BY_DATE, UNDATED = "raw/dt={date}/{date:%H}/*", "raw/dt={date}/*", "raw/*"


def require_equal(found, wanted):
    found, wanted = Counter(found), Counter(wanted)
    assert found == wanted, f"extra: {found - wanted}, missing: {wanted - found}"


def plain_name(path):
    return os.path.basename(path).partition(".")[0]


class Bench:
    def __init__(self, folder, rng, feed, envelope, unit, settings, tally):
        self.rng, self.tally = rng, tally
        envelope = rng.random() < 0.4 if envelope is None else envelope
        self.spelling = Spelling(rng.choice(list(KEYS)), rng.choice(list(ORDERS)), envelope)
        max_deleted = rng.choice([1, 1, LIMIT])
        self.model = Model(
            **rng.choice(FEEDS[feed]),
            typed_key=self.spelling.key != "text",
            envelope=envelope,
            max_deleted=max_deleted,
        )
        if unit == "folder":
            self.partitions = Partitions("file", False, rng.choice(["corrects", "new"]))
            layout = {"raw": UNDATED, "same_name": self.partitions.same_name}
        else:
            self.partitions = Partitions(unit)
            has_hours = unit == "hour" or self.model.snapshot or rng.random() < 0.7
            layout = {"raw": BY_HOUR if has_hours else BY_DATE, "unit": unit}
        print(self.spelling, layout, self.model)
        self.names = {0: ["a"]}  # Each note column's present name, and then its aliases.
        self.fractional, self.numbers = set(), itertools.count(10)
        self.project = Project(
            folder,
            self.model.rules,
            key=list(self.spelling.key_types) if self.model.keyed else [],
            order_by=list(self.spelling.order) if self.model.ordered else None,
            mode="snapshot" if self.model.snapshot else "merge",
            delete_when=f"v = {GONE}" if self.model.deletes else None,
            select=UNWRAPPED if envelope else rng.choice([None, None, "*, coalesce(v, v) as v"]),
            csv={"skip_footer": 0, "delimiter": ",", "header": True},
            gate={"max_quarantined": LIMIT, "max_withdrawn": LIMIT, "max_deleted": max_deleted},
            **layout,
            **settings,
        )
        self.declare_columns()
        self.discarded_rows, self.decisions = {}, Counter()
        self.unfinished, self.files_by_checksum = set(), {}
        self.missing_repairs = set()  # Snapshots that were judged before an earlier one's repair.

    def configure(self, **settings):
        self.project.configure(**settings)
        self.dataset = self.project.dataset

    def declare_columns(self):
        notes = {name: {"aliases": old, "required": False} for name, *old in self.names.values()}
        self.configure(columns={**self.spelling.declared, **notes})

    def pick(self, among=None):
        """By default, a partition that has files."""
        return self.rng.choice(sorted(self.model.raw if among is None else among))

    def divide(self):
        self.model.raw = self.partitions.divided()

    def gate(self, partition, trigger, drop_missing=False):
        request = pipeline.Request(trigger, None, drop_missing)
        return pipeline.gate_date(self.dataset, partition, request)

    def as_a_copy(self, partition):
        return self.partitions.as_a_copy(partition, self.model.raw[partition], self.model.keyed)

    def agree(self, attempt, drop_missing=False, overlaps=False):
        partition, rows = attempt.partition, attempt.rows
        print("  gates", partition, attempt.trigger, attempt.outcome, rows)
        assert partition in self.model.raw, attempt.causes
        repeat = self.as_a_copy(partition) or (overlaps and "blocked")
        verdict = self.model.judge(partition, attempt.trigger == "reprocess", drop_missing, repeat)
        assert attempt.outcome == verdict.outcome, (attempt.causes, attempt.notes)
        before = {row[0]: row for _, row in self.model.curated()}
        withdrawn = self.model.withdrawn(partition, verdict)
        leaving = self.model.leaving(partition, verdict)
        revived = self.model.revived(partition, verdict)
        self.decide(partition, verdict)
        published = [row for owner, row in self.model.curated() if owner == partition]
        assert rows.accounted_for and rows.erased == verdict.erased
        assert (rows.read, rows.held) == (verdict.read, len(verdict.held))
        assert rows.quarantined == len(verdict.failed) + verdict.discarded
        assert rows.published == (len(published) if verdict.outcome == "published" else 0)
        if self.model.keyed and verdict.outcome == "published":
            after = {row[0]: row for _, row in self.model.curated()}
            arrived = after if self.model.snapshot else {row[0] for row in published}
            assert attempt.added == len(set(arrived) - set(before)) + len(revived)
            assert attempt.withdrawn == len(withdrawn)
            assert attempt.deleted == len(leaving - withdrawn)
            winning = [row for owner, row in self.model.winners() if owner == partition]
            if self.model.snapshot:
                changed = {key for key in before.keys() & after.keys() if before[key] != after[key]}
                assert attempt.replaced == len(changed - withdrawn)
            else:
                assert rows.deleted == len(winning) - len(published)
            self.tally["deleted rows"] += attempt.deleted
        self.unfinished.discard(partition)
        self.tally.update([verdict.outcome, f"{partition.noun}s"])
        self.tally[f"copies {repeat}"] += bool(repeat)
        return True

    def decide(self, partition, verdict):
        self.model.decide(partition, verdict)
        self.note_judged(partition, verdict.outcome, verdict.is_repeat)

    def note_judged(self, partition, outcome, is_repeat=False):
        files, settings = dict(self.model.raw.get(partition, {})), self.project.path.read_text()
        seen = Seen(outcome, files, settings, self.decisions[partition], is_repeat)
        self.partitions.note(partition, seen)
        self.missing_repairs.discard(partition)
        self.divide()

    def note_retracted(self, partition):
        print("  retracts", partition)
        self.model.retract(partition)
        self.note_judged(partition, "retracted")
        self.unfinished.discard(partition)

    def note_handed_over(self, partition):
        """It is as it was before its block."""
        print("  hands over", partition)
        before = self.partitions.standing.get(partition, Seen("skipped", {}))
        if before.outcome == "retracted":
            self.note_retracted(partition)
        else:
            del self.model.blocked[partition]
            self.partitions.note(partition, before)
            self.divide()
        self.unfinished.discard(partition)
        self.tally[f"handed over, {before.outcome}"] += 1

    def is_due(self, partition, seen, with_repairs):
        if not (now := self.model.raw.get(partition)) or not seen:
            return bool(now)
        if seen.outcome == "retracted":
            return self.partitions.is_delivered_anew(partition, now, seen.files)
        is_blocked, has_lost = seen.outcome == "blocked", self.model.has_lost_files(partition)
        nothing_new = all(file in seen.files.values() for file in now.values())
        expired = nothing_new and len(now) < len(seen.files) and has_lost
        if expired and (not is_blocked or self.model.blocked[partition].lost):
            return False
        is_retried = self.decisions[partition] != seen.decisions
        is_retried |= is_blocked and seen.settings != self.project.path.read_text()
        is_retried |= with_repairs and partition in self.missing_repairs & self.model.standing()
        return now != seen.files or (is_retried and not has_lost)

    def survey(self, with_repairs=True):
        """The partitions that are due, and the blocks that end with no new verdict."""
        handed = self.partitions.handed_over(self.model.raw)
        seen = self.partitions.latest | {p: self.partitions.standing.get(p) for p in handed}
        due = {p for p in self.model.raw if self.is_due(p, seen.get(p), with_repairs)}
        return due, [partition for partition in handed if partition not in due]

    @step()
    def run(self):
        due, handed = self.survey()
        surely, _ = self.survey(bool(self.model.lasting))  # An erasure may have left none.
        attempts = pipeline.run_dataset(self.dataset)
        gated = {attempt.partition for attempt in attempts}
        assert surely - self.unfinished <= gated <= due | self.unfinished, (due, gated)
        # A file gets its id before a handover, which may make its name unknown again.
        for partition in (p for p in gated & due if handed and p.arrival):
            self.partitions.last_files.setdefault(partition, dict(self.model.raw[partition]))
        for partition in handed:
            self.note_handed_over(partition)
        for attempt in attempts:
            if attempt.partition in self.model.raw or attempt.outcome != "not_ready":
                self.agree(attempt)
        self.unfinished.clear()
        return True

    def finish_what_was_cut_short(self):
        """How far an hour or a file had come is not known, and so neither what it has claimed."""
        units = {self.partitions.unit, *(self.partitions.unit_of(p.whole) for p in self.unfinished)}
        if self.unfinished and units != {"day"}:
            self.run()

    def lasting_in_the_lake(self):
        """An erasure makes a repair forget a record that may be the erased person's."""
        journal, contents = repairs.journal(self.dataset), Contents(self.dataset)
        return {
            (partition, self.files_by_checksum[each.sha256], each.row)
            for partition in journal.partitions()
            for each in lasting.net(journal.entries(partition), contents)
        }

    def as_in_the_model(self, stored):
        """A column may not have been renamed in curated yet, but it is under one of its names."""
        notes = {
            column: stored[name]
            for column, names in self.names.items()
            for name in names
            if stored.get(name) is not None
        }
        cells = (stored[name] for name in self.spelling.types)
        return partition_of(stored).id, *cells, *sorted(notes.items())

    def snapshots(self):
        """Each published snapshot's rows, and the keys that it keeps as they were."""
        cells = self.spelling.cells
        for partition, verdict in self.model.published.items():
            rows = [row for row in verdict.winners if not self.model.is_delete(row)]
            yield from ((partition.id, *cells(row)[:-1]) for row in rows)
            kept = verdict.kept - {row[0] for row in verdict.winners} - {None, JUNK, UNREAD}
            yield from ((partition.id, *cells((key, None, None))[:-1]) for key in kept)

    def the_lake_equals_the_model(self):
        stored = map(self.as_in_the_model, self.project.curated().iter_rows(named=True))
        cells = self.spelling.cells
        require_equal(stored, ((p.id, *cells(row), *row[3]) for p, row in self.model.curated()))
        if self.model.snapshot:
            columns = list(self.spelling.types)[:-1]
            require_equal(stored_snapshots(Lake(self.dataset), columns), self.snapshots())

        found = (
            (at, row["_dq_status"], plain_name(row["_dq_source_file"]), row["_dq_source_row"])
            for row in self.project.open_rows().to_dicts()
            if (at := partition_of(row)) not in self.unfinished
        )
        finished = set(self.partitions.latest) - self.unfinished
        require_equal(found, ((at, *row) for at in finished for row in self.model.open_rows(at)))
