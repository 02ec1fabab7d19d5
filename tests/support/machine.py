"""Drives a real lake and the model with the same steps, and compares them after each."""

import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta

import polars as pl
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.faults import Killed, at_write, raising
from support.model import JUNK, LIMIT, Model
from support.project import Project

from dq import pipeline
from dq.errors import StorageError
from dq.lake import Lake
from dq.lake.maintenance import maintain
from dq.operations import backlog, repair

DAYS = st.sampled_from([date(2026, 6, day) for day in (1, 2, 3)])
KEYS = st.sampled_from([1, 2, 3, 4, 1, 2, 3, 4, None])
ORDERS = st.sampled_from([1, 2, 3, 1, 2, 3, 1, 2, None])
VALUES = st.sampled_from([3, 4, 5, 6, 2, 1, 0, -1, None, JUNK])
ROW = st.tuples(KEYS, ORDERS, VALUES)
PICK = st.integers(0, 20)
has_raw = precondition(lambda self: self.model.raw)


def cells(row):
    return [None if value is None else str(value) for value in row]


class Convergence(RuleBasedStateMachine):
    settings_of_dataset = {}
    steps = Counter()

    @initialize(mode=st.sampled_from([(True, True), (True, True), (True, False), (False, False)]))
    def start(self, mode):
        self.model = Model(*mode)
        self.project = Project(
            tempfile.mkdtemp(prefix="dq-test-"),
            self.model.rules,
            columns={"id": "long", "ts": "long", "v": "long"},
            key=["id"] if self.model.keyed else [],
            order_by="ts" if self.model.ordered else None,
            gate={"max_quarantined": LIMIT, "max_withdrawn": LIMIT},
            **self.settings_of_dataset,
        )
        self.dataset = self.project.dataset
        self.judged = {}  # The content that each date's last finished attempt saw.
        self.unfinished = set()

    def teardown(self):
        if hasattr(self, "project"):
            shutil.rmtree(self.project.folder)

    def pick(self, number):
        return sorted(self.model.raw)[number % len(self.model.raw)]

    def write(self, day, rows):
        self.model.raw[day] = tuple(rows)
        lines = ["id,ts,v,pad", *(",".join(c or "" for c in cells(row)) + ",p" for row in rows)]
        self.project.deliver(day, "\n".join(lines) + "\n")

    def gate(self, day, trigger):
        return pipeline.gate_date(self.dataset, day, pipeline.Request(trigger))

    def agree(self, attempt):
        day, rows = attempt.partition, attempt.rows
        verdict = self.model.judge(day, may_withdraw=attempt.trigger == "reprocess")
        assert attempt.outcome == verdict.outcome, attempt.causes
        self.model.decide(day, verdict)
        published = sum(dated == day for dated, _ in self.model.curated())
        assert rows.accounted_for
        assert (rows.read, rows.held) == (verdict.read, len(verdict.held))
        assert rows.quarantined == len(verdict.failed) + verdict.discarded
        assert rows.published == (published if verdict.outcome == "published" else 0)
        self.judged[day] = self.model.raw[day]
        self.unfinished.discard(day)
        self.steps[f"attempts {verdict.outcome}"] += 1

    @rule(day=DAYS, rows=st.lists(ROW, min_size=1, max_size=6), at_once=st.booleans())
    def deliver(self, day, rows, at_once):
        self.write(day, rows)
        if at_once:
            self.agree(self.gate(day, "run"))

    @has_raw
    @rule(which=PICK, at=PICK, row=ROW)
    def change(self, which, at, row):
        rows = list(self.model.raw[day := self.pick(which)]) or [row]
        rows[at % len(rows)] = row
        self.write(day, rows)

    @has_raw
    @rule(which=PICK, keep=st.integers(0, 3))
    def shrink_or_empty(self, which, keep):
        self.write(day := self.pick(which), self.model.raw[day][:keep])

    @rule(least_value=st.integers(0, 4), least_rows=st.integers(0, 1))
    def change_rules(self, least_value, least_rows):
        self.model.least_value, self.model.least_rows = least_value, least_rows
        self.project.set_rules(self.model.rules)

    @has_raw
    @rule()
    def run(self):
        changed = {day for day, rows in self.model.raw.items() if self.judged.get(day) != rows}
        attempts = pipeline.run_dataset(self.dataset)
        handled = {attempt.partition for attempt in attempts}
        assert changed - self.unfinished <= handled <= changed | self.unfinished
        for attempt in attempts:
            self.agree(attempt)
        self.unfinished.clear()

    @has_raw
    @rule(which=PICK)
    def reprocess(self, which):
        self.agree(self.gate(self.pick(which), "reprocess"))

    @has_raw
    @rule(which=PICK, at=PICK, row=st.one_of(ROW, st.none()))
    def repair_or_discard(self, which, at, row):
        day, lake = self.pick(which), Lake(self.dataset)
        if day in self.unfinished or self.judged.get(day) != self.model.raw[day]:
            return
        rows = backlog.open_rows(lake, day, day).collect()
        current = lake.ledger.attempts(day)[-1].files[0].sha256
        if (rows := rows.filter(pl.col(backlog.CHECKSUM) == current)).is_empty():
            return
        chosen = rows.row(at % rows.height, named=True)
        edit = dict(zip(["id", "ts", "v"], cells(row), strict=True)) if row else {}
        edit |= {backlog.ID: chosen[backlog.ID], backlog.DISCARD: None if row else "a test row"}
        submission = repair.compare(lake, pl.DataFrame([edit], dict.fromkeys(edit, pl.String)))
        if submission.corrections:
            repair.store(lake, submission, "tester")
            self.model.repairs[day, self.model.raw[day]][chosen["_dq_source_row"]] = row
            self.agree(self.gate(day, "repair"))
            self.steps["repairs"] += 1

    @has_raw
    @rule(which=PICK, write=st.integers(0, 45), error=st.sampled_from([Killed, StorageError]))
    def fail_at_a_write(self, which, write, error):
        day, attempt = self.pick(which), None
        verdict, before = self.model.judge(day, may_withdraw=True), self.markers(day)
        with suppress(Killed), at_write(write, raising(error("injected"))) as happened:
            attempt = self.gate(day, "reprocess")
        self.steps["faults"] += len(happened)
        if attempt and attempt.outcome != "error":
            return self.agree(attempt)
        if self.markers(day) != before:
            self.model.decide(day, verdict)
            self.judged[day] = self.model.raw[day]
        self.unfinished.add(day)
        self.dataset = self.project.dataset  # A new process has no handles.
        return None

    def markers(self, day):
        lake = Lake(self.dataset)
        return lake.curated.published_attempt(day), lake.quarantine.decided(day, "blocked")

    @has_raw
    @rule(write=st.integers(0, 30))
    def maintain(self, write):
        with suppress(Killed), at_write(write, raising(Killed())):
            maintain(Lake(self.dataset), timedelta(0))

    def curated(self):
        return self.project.curated()

    @invariant()
    def the_lake_equals_the_model(self):
        self.steps["steps"] += 1
        curated = self.curated()
        stored = curated.select("dt", "id", "ts", "v").rows() if curated.height else []
        assert Counter(stored) == Counter((str(day), *row) for day, row in self.model.curated())
        opened = self.project.open_rows()
        for day in set(self.model.raw) - self.unfinished:
            rows = opened.filter(dt=str(day)) if opened.height else opened
            found = rows.select("_dq_status", "_dq_source_row").rows() if rows.height else []
            assert Counter(found) == Counter(self.model.open_rows(day))
