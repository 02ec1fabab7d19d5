"""The state machine's Debezium feed. Whatever order things happen in, a run must end at the table
that applying the delivered changes in the log's order gives."""

import itertools
import random
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from support.command import LOOSE
from support.debezium import UNCHANGED, as_json, event, field, flattened, with_schema
from support.faults import Killed, at_write, raising
from support.grouped import maybe_in_groups
from support.project import Project

from dq import pipeline
from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.maintenance import maintain
from dq.operations.erase import erase
from dq.operations.rebuild import rebuild
from dq.operations.retract import retract
from dq.operations.verify import verify

DAYS = [Partition(f"2026-06-0{day}") for day in (1, 2, 3, 4, 5)]
FAILS, BLOCKS, DELETES = -1, 99, None  # Values of `v`.
RULES = f'ColumnValues "v" >= 0, ColumnValues "v" < {BLOCKS} labels=["on_fail"="block"]'
FIELDS = [field("id", "int32"), field("v", "int32"), field("a", "string"), field("b", "string")]
STEPS = {"deliver": 8, "reprocess": 1, "retract": 2, "erase": 1, "rebuild": 1, "maintain": 1}
STEPS |= {"crash": 1}


class Change(NamedTuple):
    at: int
    key: int
    v: int | None
    a: str
    b: str


def table_of(delivered, erased):
    """The rows by key, and the places of the records that are open in quarantine."""
    rows, lending, open_rows = {}, {}, set()
    log = ((c, day, n) for day, changes in delivered.items() for n, c in enumerate(changes, 1))
    for change, day, number in sorted(log, key=lambda each: each[0].at):
        before, large = lending.pop(change.key, None), (change.a, change.b)
        if change.v in erased:
            continue
        is_lacking = change.v is not DELETES and UNCHANGED in large and not before
        if is_lacking or change.v == FAILS or any(c.v == BLOCKS for c in delivered[day]):
            open_rows.add((day.id, number))
        elif change.v is DELETES:
            rows.pop(change.key, None)
        else:
            values = [before[n] if each == UNCHANGED else each for n, each in enumerate(large)]
            rows[change.key], lending[change.key] = (day.id, change.v, *values), values
    return rows, open_rows


def drive(seed, count, **settings):
    rng, tally = random.Random(f"debezium {seed}"), Counter()
    while tally["steps"] < count:
        with tempfile.TemporaryDirectory(prefix="dq-test-") as folder, maybe_in_groups(rng):
            machine = ChangeMachine(folder, rng, settings)
            for name in rng.choices(list(STEPS), list(STEPS.values()), k=30):
                if tally["steps"] >= count:
                    break
                print(name)
                if getattr(machine, name)():
                    tally.update([name, "steps"])
                    machine.run()
    return tally


def told(attempts):
    for attempt in attempts:
        print("  gates", attempt.partition, attempt.outcome, attempt.rows, attempt.causes)
    return True


class ChangeMachine:
    def __init__(self, folder, rng, settings):
        self.rng, self.numbers = rng, itertools.count(1)
        self.is_flat, select = rng.random() < 0.3, rng.choice([None, None, "*, trim(a) as a"])
        print("Spelling(", self.is_flat, select, ")")
        self.project = Project(
            folder, RULES, changes="debezium", key=["id"], select=select, gate=LOOSE, **settings
        )
        self.dataset, self.delivered, self.erased = self.project.dataset, {}, set()

    def change(self, day, key, is_whole=False):
        number, rng = next(self.numbers), self.rng
        at = (DAYS.index(day) * 10 + rng.randrange(10)) * 1000 + number
        large = (f"text {number}" if is_whole or rng.random() < 0.5 else UNCHANGED for _ in "ab")
        return Change(at, key, rng.choice([1, 2, 3, 4, 5, 6, 7, 8, FAILS, DELETES]), *large)

    def deliver(self):
        """Changes of other times may come with a date's own, so that a key's interleave."""
        day, rng = self.rng.choice(DAYS), self.rng
        changes = [self.change(day, rng.randint(1, 3)) for _ in range(rng.randint(1, 5))]
        changes += [self.change(day, 4, is_whole=True)._replace(v=0)]
        changes += [
            self.change(rng.choice(DAYS), rng.randint(1, 3)) for _ in range(rng.randint(0, 3))
        ]
        if day not in self.published() and rng.random() < 0.15:
            changes[0] = changes[0]._replace(v=BLOCKS)
        print("  writes", day, str(list(map(tuple, changes))).replace(UNCHANGED, "?"))
        self.delivered[day] = changes
        self.project.deliver(day, as_json(*map(self.record, changes)), "a.jsonl")
        if self.erased:  # A date that was retracted may take that for a scrubbing.
            self.gate(day)
        return True

    def record(self, change):
        row = {"id": change.key, "v": change.v, "a": change.a, "b": change.b}
        record = event("d" if change.v is DELETES else "u", row, change.at)
        return with_schema(flattened(record) if self.is_flat else record, FIELDS)

    def published(self):
        return [day for day, each in self.delivered.items() if all(c.v != BLOCKS for c in each)]

    def gate(self, day):
        request = pipeline.Request("reprocess")
        return told(pipeline.gate_dates(self.dataset, [day], request))

    def reprocess(self):
        return self.delivered and self.gate(self.rng.choice(list(self.delivered)))

    def crash(self):
        """A new delivery's run is killed at some write."""
        self.deliver()
        with suppress(Killed), at_write(self.rng.randrange(90), raising(Killed())):
            pipeline.run_dataset(self.dataset)
        self.dataset = self.project.dataset
        return True

    def retract(self):
        if not self.delivered:
            return False
        del self.delivered[day := self.rng.choice(list(self.delivered))]
        print("  retracts", day)
        return retract(self.dataset, day, "tester", "a test")

    def erase(self):
        """Only when its date is gated again does another record take an erased one's place."""
        if self.erased or not self.published():
            return False
        self.erased.add(value := self.rng.randint(1, 8))
        print("  erases", value)
        erase(self.dataset, [("v", str(value))], "tester", "a test")
        for day in self.rng.sample(list(self.delivered), len(self.delivered)):
            self.gate(day)
        return True

    def rebuild(self):
        return self.published() and rebuild(self.dataset, "tester")

    def maintain(self):
        return maintain(Lake(self.dataset), timedelta(0))

    def run(self):
        told(pipeline.run_dataset(self.dataset))
        rows, open_rows = table_of(self.delivered, self.erased)
        stored = self.project.curated().to_dicts()
        found = {r["id"]: (r["dt"], r["v"], r["a"], r["b"]) for r in stored}
        assert found == rows, (found, rows)
        opened = self.project.open_rows().to_dicts()
        assert not (odd := {(r["dt"], r["_dq_source_row"]) for r in opened} ^ open_rows), odd
        assert not pipeline.run_dataset(self.dataset) and not verify(self.dataset)
