"""Drives a real lake and the model with the same steps, and compares them after each."""

import itertools
import os
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

import polars as pl
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support.faults import Killed, at_write, raising
from support.model import BLANKED, GONE, JUNK, LIMIT, File, Model
from support.project import Project, stored_snapshots

from dq import pipeline
from dq.core.errors import StorageError
from dq.lake import Lake, erasures
from dq.lake.books import keep_books
from dq.lake.maintenance import maintain
from dq.operations import backlog, repair, waive
from dq.operations.erase import erase
from dq.operations.explain import stored_rows
from dq.operations.rebuild import rebuild
from dq.operations.retract import retract
from dq.operations.verify import verify
from dq.pipeline.undo.resumption import resume

DAYS = st.sampled_from([date(2026, 6, day) for day in (1, 2, 3, 4, 5)])
KEYS = st.sampled_from([1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, None, JUNK])
ORDERS = st.sampled_from([1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, None])
VALUES = st.sampled_from([3, 4, 5, 6, 3, 4, 5, 6, 2, 1, 0, -1, None, JUNK, GONE])
GOOD_ROW = st.tuples(st.integers(1, 4), st.integers(1, 3), st.sampled_from([4, 5, 6, GONE]))
ROW = st.one_of(GOOD_ROW, st.tuples(KEYS, ORDERS, VALUES))
ROWS = st.lists(ROW, min_size=1, max_size=4)
PICK = st.integers(0, 20)
# Each kind of key: its columns' types, and its cells for the model's number.
KINDS = {
    "number": ({"id": "long"}, lambda n: [n]),
    "text": ({"id": "string"}, lambda n: [["1", "01", "1.0", "é 1"][n - 1]]),
    "composite": ({"id": "long", "site": "string"}, lambda n: [n // 2, "ab"[n % 2]]),
}
ORDER_KINDS = {("ts",): lambda n: [n], ("ts", "seq"): lambda n: [[1, 9], [2, 1], [2, 2]][n - 1]}
FEEDS = [
    {"keyed": False, "ordered": False},
    *({"keyed": True, "ordered": ordered} for ordered in (True, False)),
    *({"keyed": True, "ordered": ordered, "deletes": True} for ordered in (True, True, False)),
    *({"keyed": True, "ordered": False, "snapshot": True} for _ in range(2)),
    {"keyed": True, "ordered": True, "snapshot": True, "deletes": True},
]


def require_equal(found, wanted):
    found, wanted = Counter(found), Counter(wanted)
    assert found == wanted, f"extra: {found - wanted}, missing: {wanted - found}"


class Convergence(RuleBasedStateMachine):
    settings_of_dataset = {}
    steps = Counter()
    verifies = True

    @initialize(
        feed=st.sampled_from(FEEDS),
        order=st.sampled_from(list(ORDER_KINDS)),
        select=st.sampled_from([None, None, "*, coalesce(v, v) as v"]),
        max_deleted=st.sampled_from([1, 1, LIMIT]),
        kind=st.sampled_from(list(KINDS)),
        first=st.lists(st.lists(GOOD_ROW, min_size=1, max_size=4), min_size=2, max_size=2),
    )
    def start(self, feed, order, select, max_deleted, kind, first):
        self.model = Model(**feed, typed_key=kind != "text", max_deleted=max_deleted)
        self.order = order
        self.key_types, self.spell_key = KINDS[kind]
        self.names = {0: ["a"]}  # Each note column's present name, and then its aliases.
        self.fractional, self.numbers = set(), itertools.count(1)
        self.project = Project(
            tempfile.mkdtemp(prefix="dq-test-"),
            self.model.rules,
            key=list(self.key_types) if self.model.keyed else [],
            order_by=list(order) if self.model.ordered else None,
            mode="snapshot" if self.model.snapshot else "merge",
            delete_when=f"v = {GONE}" if self.model.deletes else None,
            select=select,
            csv={"skip_footer": 0},
            gate={"max_quarantined": LIMIT, "max_withdrawn": LIMIT, "max_deleted": max_deleted},
            **self.settings_of_dataset,
        )
        self.declare_columns()
        self.discarded_rows = {}
        self.judged = {}  # The files that each date's last finished attempt saw.
        self.unfinished, self.waivers_changed, self.retracted = set(), set(), set()
        for day, rows in enumerate(first, 1):
            self.deliver(date(2026, 6, day), [rows], at_once=True)

    def teardown(self):
        if hasattr(self, "project"):
            shutil.rmtree(self.project.folder)

    def declare_columns(self):
        notes = {name: {"aliases": old, "required": False} for name, *old in self.names.values()}
        self.project.configure(
            columns={**dict.fromkeys(self.columns, "long"), **self.key_types, **notes}
        )
        self.dataset = self.project.dataset

    def pick(self, number, among=None):
        choices = sorted(self.model.raw if among is None else among)
        return choices[number % len(choices)]

    @property
    def columns(self):
        return [*self.key_types, *self.order, "v"]

    def cells(self, row):
        key = [None] * len(self.key_types) if row[0] in (None, JUNK) else self.spell_key(row[0])
        key[0] = JUNK if row[0] == JUNK and self.model.typed_key else key[0]
        order = ORDER_KINDS[self.order](row[1]) if row[1] else [None] * len(self.order)
        return [*key, *order, row[2]]

    def write(self, day, name, rows):
        number = next(self.numbers)
        # Snapshots must often repeat a row, though two files of one date must not.
        note = "012".index(name[0]) if self.model.snapshot and name[0] in "012" else number
        notes = {c: 1000 * c + note + 0.5 * (c in self.fractional) for c in self.names}
        self.model.raw.setdefault(day, {})[name] = File(tuple(rows), tuple(notes.items()), number)
        header = [*self.columns, *(self.names[c][0] for c in notes)]
        records = [[*self.cells(row), *(f"{note:.10g}" for note in notes.values())] for row in rows]
        text = "".join(
            ",".join("" if c is None else str(c) for c in r) + "\n" for r in [header, *records]
        )
        self.project.deliver(day, text + "\n" * number, name)

    def remove(self, day, name):
        os.remove(self.project.raw_url(day, name))
        del self.model.raw[day][name]

    def gate(self, day, trigger, drop_missing=False):
        return pipeline.gate_date(self.dataset, day, pipeline.Request(trigger, None, drop_missing))

    def agree(self, attempt, drop_missing=False):
        day, rows = attempt.partition, attempt.rows
        verdict = self.model.judge(day, attempt.trigger == "reprocess", drop_missing)
        assert attempt.outcome == verdict.outcome, attempt.causes
        before = {row[0]: row for _, row in self.model.curated()}
        withdrawn, leaving = self.model.withdrawn(day, verdict), self.model.leaving(day, verdict)
        self.model.decide(day, verdict)
        published = [row for dated, row in self.model.curated() if dated == day]
        assert rows.accounted_for and rows.erased == verdict.erased
        assert (rows.read, rows.held) == (verdict.read, len(verdict.held))
        assert rows.quarantined == len(verdict.failed) + verdict.discarded
        assert rows.published == (len(published) if verdict.outcome == "published" else 0)
        if self.model.keyed and verdict.outcome == "published":
            after = {row[0]: row for _, row in self.model.curated()}
            arrived = after if self.model.snapshot else {row[0] for row in published}
            assert attempt.added == len(set(arrived) - set(before))
            assert (attempt.withdrawn, attempt.deleted) == (
                len(withdrawn),
                len(leaving - withdrawn),
            )
            winning = [row for dated, row in self.model.winners() if dated == day]
            if self.model.snapshot:
                changed = {key for key in before.keys() & after.keys() if before[key] != after[key]}
                assert attempt.replaced == len(changed - withdrawn)
            else:
                assert rows.deleted == len(winning) - len(published)
            self.steps["rows deleted"] += attempt.deleted
            self.steps["snapshots"] += self.model.snapshot
        self.note_judged(day)
        self.unfinished.discard(day)
        self.steps[f"attempts {verdict.outcome}"] += 1

    def snapshots(self):
        """Each published snapshot's rows, and the keys that it keeps as they were."""
        for day, verdict in self.model.published.items():
            rows = [row for row in verdict.winners if not self.model.is_delete(row)]
            yield from ((str(day), *self.cells(row)) for row in rows)
            kept = verdict.kept - {row[0] for row in verdict.winners} - {None, JUNK}
            yield from ((str(day), *self.cells((key, None, None))) for key in kept)

    def note_judged(self, day):
        self.judged[day] = dict(self.model.raw[day])
        self.waivers_changed.discard(day)
        self.retracted.discard(day)

    @rule(day=DAYS, files=st.lists(ROWS, min_size=1, max_size=3), at_once=st.integers(0, 3))
    def deliver(self, day, files, at_once):
        for name in list(self.model.raw.get(day, ())):
            self.remove(day, name)
        for number, rows in enumerate(files):
            self.write(day, f"{number}.csv", rows)
        if at_once:
            self.agree(self.gate(day, "run"))

    @rule(day=DAYS, which=PICK, at=PICK, row=ROW)
    def deliver_much_the_same(self, day, which, at, row):
        rows = [r for file in self.model.raw[self.pick(which)].values() for r in file.rows] or [row]
        rows[at % len(rows)] = row
        self.deliver(day, [rows], at_once=True)

    @rule(which=PICK, file=PICK, at=PICK, row=ROW)
    def change(self, which, file, at, row):
        name = self.pick(file, self.model.raw[day := self.pick(which)])
        rows = list(self.model.raw[day][name].rows) or [row]
        rows[at % len(rows)] = row
        self.write(day, name, rows)

    @rule(which=PICK, file=PICK, keep=st.integers(0, 2))
    def shrink_or_empty(self, which, file, keep):
        name = self.pick(file, self.model.raw[day := self.pick(which)])
        self.write(day, name, self.model.raw[day][name].rows[:keep])

    @rule(which=PICK, file=PICK)
    def expire_a_file(self, which, file):
        if len(self.model.raw[day := self.pick(which)]) > 1:
            self.remove(day, self.pick(file, self.model.raw[day]))
            self.steps["expiries"] += 1
            self.run()

    @rule(which=PICK, file=PICK, keep_both=st.booleans())
    def resend_under_a_new_name(self, which, file, keep_both):
        files = self.model.raw[day := self.pick(which)]
        name, new = self.pick(file, files), f"again-{next(self.numbers)}.csv"
        if keep_both and (self.model.repairs[day, files[name]] or not files[name].rows):
            return
        shutil.copy(self.project.raw_url(day, name), self.project.raw_url(day, new))
        files[new] = files[name]
        if not keep_both:
            self.remove(day, name)
        self.run()
        if keep_both:
            self.remove(day, new)
        self.steps["resends"] += 1

    @rule(column=PICK, day=DAYS, rows=ROWS)
    def rename_a_column(self, column, day, rows):
        self.names[self.pick(column, self.names)].insert(0, f"n{next(self.numbers)}")
        self.declare_columns()
        self.deliver(day, [rows], at_once=True)
        self.steps["renames"] += 1

    @rule(column=PICK, day=DAYS, rows=ROWS)
    def widen_a_column(self, column, day, rows):
        self.fractional.add(self.pick(column, self.names))
        self.deliver(day, [rows], at_once=True)

    @rule(column=PICK, day=DAYS, rows=ROWS)
    def reuse_a_name(self, column, day, rows):
        names = self.names[self.pick(column, self.names)]
        if len(names) < 2 or len(self.names) > 2 or self.unfinished:
            return
        if names[0] not in Lake(self.dataset).registry().stored_types():
            return
        self.names[len(self.names)] = [names.pop()]
        self.declare_columns()
        # In a file that was never published, nothing could tell which column the name means.
        for other, files in self.model.raw.items():
            if other not in self.model.published or self.model.published[other].files != files:
                for name, file in list(files.items()):
                    self.write(other, name, file.rows)
        self.deliver(day, [rows], at_once=True)
        self.steps["reuses"] += 1

    @rule(least_value=st.integers(0, 4), least_rows=st.integers(0, 1))
    def change_rules(self, least_value, least_rows):
        self.model.least_value, self.model.least_rows = least_value, least_rows
        self.project.set_rules(self.model.rules)

    @rule(which=PICK, revoke=st.booleans())
    def waive_or_revoke(self, which, revoke):
        day = self.pick(which)
        if revoke and self.model.waived[day]:
            waive.revoke(self.dataset, day, None, "tester", "a test")
            self.model.waived[day].clear()
        else:
            for limit in ("max_quarantined", "max_deleted"):
                waive.grant(self.dataset, day, limit, "tester", "a test")
            self.model.waived[day].append(self.model.delivery(day))
        self.waivers_changed.add(day)
        self.steps["waivers"] += 1

    def is_due(self, day):
        now, seen = self.model.raw[day], self.judged.get(day, {})
        nothing_new = all(file in seen.values() for file in now.values())
        if day in self.retracted:
            return len(now) > len(seen) or not nothing_new
        expired = nothing_new and len(now) < len(seen) and self.model.has_lost_files(day)
        if expired and (day not in self.model.blocked or self.model.blocked[day].lost):
            return False
        return now != seen or (day in self.waivers_changed and not self.model.has_lost_files(day))

    @rule()
    def run(self):
        due = set(filter(self.is_due, self.model.raw))
        attempts = pipeline.run_dataset(self.dataset)
        handled = {attempt.partition for attempt in attempts}
        assert due - self.unfinished <= handled <= due | self.unfinished
        for attempt in attempts:
            self.agree(attempt)
        self.unfinished.clear()

    @rule(which=PICK, drop_missing=st.booleans())
    def reprocess(self, which, drop_missing):
        self.agree(self.gate(self.pick(which), "reprocess", drop_missing), drop_missing)

    @rule(which=PICK, at=PICK, row=st.one_of(ROW, st.none()))
    def repair_or_discard(self, which, at, row):
        day, lake = self.pick(which), Lake(self.dataset)
        files = self.model.raw[day]
        if day in self.unfinished | self.retracted or self.judged.get(day) != files:
            return
        rows = backlog.open_rows(lake, day, day).collect()
        current = [f"{file.name} {file.sha256}" for file in lake.ledger.attempts(day)[-1].files]
        rows = rows.filter(pl.format("{} {}", "_dq_source_file", backlog.CHECKSUM).is_in(current))
        if rows.is_empty():
            return
        chosen = rows.row(at % rows.height, named=True)
        file = files[os.path.basename(chosen["_dq_source_file"])]
        doubles = {name for name, dtype in lake.raw_types().items() if dtype.is_float()}
        if any(note % 1 and doubles.isdisjoint(self.names[c]) for c, note in file.notes):
            return  # A corrected row cannot widen a column.
        if row and self.model.is_erased(row):
            return
        cells = [None if cell is None else str(cell) for cell in self.cells(row)] if row else []
        edit = dict(zip(self.columns, cells, strict=False))
        edit |= {backlog.ID: chosen[backlog.ID], backlog.DISCARD: None if row else "a test row"}
        submission = repair.compare(lake, pl.DataFrame([edit], dict.fromkeys(edit, pl.String)))
        if submission.corrections:
            repair.store(lake, submission, "tester")
            position, repairs = chosen["_dq_source_row"], self.model.repairs[day, file]
            self.model.discarded[day, file].pop(position, None)
            if row is None:
                before = repairs.get(position) or file.rows[position - 1]
                self.model.discarded[day, file][position] = before[0]
                self.discarded_rows[day, file, position] = before
            repairs[position] = row
            self.agree(self.gate(day, "repair"))
            self.steps["repairs"] += 1

    @rule(which=PICK, write=st.integers(0, 45), error=st.sampled_from([Killed, StorageError]))
    def fail_at_a_write(self, which, write, error):
        day, attempt = self.pick(which), None
        verdict, before = self.model.judge(day, may_withdraw=True), self.markers(day)
        with suppress(Killed), at_write(write, raising(error("injected"))) as happened:
            attempt = self.gate(day, "reprocess")
        self.steps["faults"] += len(happened)
        keep_books(Lake(self.dataset))  # As any later command does.
        if attempt and attempt.outcome != "error":
            return self.agree(attempt)
        if self.markers(day) != before:
            self.model.decide(day, verdict)
            self.note_judged(day)
        self.unfinished.add(day)
        self.dataset = self.project.dataset  # A new process has no handles.
        return None

    def undo(self, command, write):
        """Whether it was cut short. Then comes what every run does first."""
        with suppress(Killed), at_write(write, raising(Killed())) as happened:
            command()
        self.steps["faults"] += len(happened)
        resume(lake := Lake(self.dataset))
        keep_books(lake)
        return bool(happened)

    @rule(which=PICK, write=st.integers(0, 60))
    def retract(self, which, write):
        day = self.pick(which)
        before = len(self.project.attempts(day))
        self.undo(lambda: retract(self.dataset, day, "tester", "a test"), write)
        if len(self.project.attempts(day)) > before:
            self.model.retract(day)
            self.note_judged(day)
            self.retracted.add(day)
            self.unfinished.discard(day)
            self.steps["retractions"] += 1

    @rule(by_key=st.booleans(), value=st.integers(1, 4), write=st.integers(0, 80))
    def erase(self, by_key, value, write):
        index, value = (0, value) if by_key else (2, value + 2)
        cells = (
            zip(self.key_types, self.spell_key(value), strict=True) if by_key else [("v", value)]
        )
        matches = [(name, str(cell)) for name, cell in cells]
        if len(self.model.erased) > 1 or self.unfinished:
            return
        before = len(erasures.in_force(self.dataset))
        self.undo(lambda: erase(self.dataset, matches, "tester", "a test"), write)
        if len(erasures.in_force(self.dataset)) == before:
            return
        self.model.erase(index, value)
        self.model.forget_keys_without_rows(self.has_no_version)
        self.steps["erasures"] += 1
        for (day, file), repairs in self.model.repairs.items():
            for at in repairs:
                if self.model.is_erased(repairs[at] or self.discarded_rows[day, file, at]):
                    repairs[at] = BLANKED
                    self.model.discarded[day, file].pop(at, None)

    def has_no_version(self, key):
        """Which keys an erased record once had depends on what maintenance has left of the past."""
        lake, texts = Lake(self.dataset), map(str, self.spell_key(key))
        return not lake.built_shape().key or not list(
            stored_rows(lake, lake.built_shape(), dict(zip(self.key_types, texts, strict=True)))
        )

    @rule(write=st.integers(0, 200))
    def rebuild(self, write):
        """With or without order_by. The model gates every published date into an empty lake."""
        model, days = self.model, sorted(self.model.published)
        if self.unfinished or not days or any(map(model.has_lost_files, days)):
            return
        ordered = model.keyed and not model.ordered
        built = replace(model, ordered=ordered, published={}, blocked={})
        for day in days:
            verdict, had = built.judge(day, may_withdraw=True), model.published[day].read
            if verdict.outcome == "published" and had - verdict.read <= LIMIT * had:
                built.decide(day, verdict)
        self.project.configure(order_by=list(self.order) if ordered else None)
        self.dataset, before = self.project.dataset, self.markers(days[0])
        cut_short = self.undo(lambda: rebuild(self.dataset, "tester"), write)
        if self.markers(days[0]) == before:
            assert list(built.published) != days or cut_short
            self.project.configure(order_by=list(self.order) if model.ordered else None)
            self.dataset = self.project.dataset
            return
        assert list(built.published) == days
        blocked = {day: verdict for day, verdict in model.blocked.items() if day not in days}
        self.model = replace(built, blocked=blocked)
        for day in days:
            self.note_judged(day)
        self.steps["rebuilds"] += 1

    def markers(self, day):
        lake = Lake(self.dataset)
        return lake.curated.published_attempt(day), lake.quarantine.decided(day, "blocked")

    @rule(write=st.integers(0, 60))
    def maintain(self, write):
        with suppress(Killed), at_write(write, raising(Killed())):
            maintain(Lake(self.dataset), timedelta(0))
        keep_books(Lake(self.dataset))

    def curated(self):
        return self.project.curated()

    def as_in_the_model(self, stored):
        """A column may not have been renamed in curated yet, but it is under one of its names."""
        notes = {
            column: stored[name]
            for column, names in self.names.items()
            for name in names
            if stored.get(name) is not None
        }
        cells = [stored[name] for name in self.columns]
        return stored["dt"], *cells, *sorted(notes.items())

    @invariant()
    def the_lake_equals_the_model(self):
        self.steps["steps"] += 1
        stored = map(self.as_in_the_model, self.curated().iter_rows(named=True))
        wanted = ((str(day), *self.cells(row), *row[3]) for day, row in self.model.curated())
        require_equal(stored, wanted)
        if self.model.snapshot:
            require_equal(stored_snapshots(Lake(self.dataset), self.columns), self.snapshots())

        opened = self.project.open_rows().to_dicts()
        for day in set(self.model.raw) - self.unfinished:
            found = [
                (row["_dq_status"], os.path.basename(row["_dq_source_file"]), row["_dq_source_row"])
                for row in opened
                if row["dt"] == str(day)
            ]
            require_equal(found, self.model.open_rows(day))

    @invariant()
    def verify_finds_nothing(self):
        assert not (found := self.verifies and verify(self.dataset)), found
