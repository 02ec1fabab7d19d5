"""Drives a real lake and the model with the same steps, and compares them after each."""

import gzip
import itertools
import json
import os
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import yaml
from support.faults import Killed, at_write, raising
from support.feeds import FEEDS, KEYS, ORDERS, UNWRAPPED, Spelling, any_row, good_row, some_rows
from support.model import BLANKED, GONE, JUNK, LIMIT, UNPARSED, UNREAD, File, Malformed, Model
from support.project import OPEN_GATE, Project, read_delta, stored_snapshots
from support.search import files_with

from dq import config, pipeline, storage
from dq.core.errors import StorageError
from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.ledger import erasures
from dq.lake.maintenance import maintain
from dq.lake.summaries import summarise
from dq.operations import backlog, repair, waive
from dq.operations.erase import erase
from dq.operations.explain import stored_rows
from dq.operations.rebuild import rebuild
from dq.operations.retract import retract
from dq.operations.verify import verify
from dq.pipeline.undo.resumption import resume

DAYS = [Partition(f"2026-06-0{day}") for day in (1, 2, 3, 4, 5)]
KEY_VALUES = (1, 2, 3, 4)
CUT_SHORT = ("erase", "rebuild", "retract", "maintain", "fail_at_a_write")  # Or they may be.
STEPS = {}  # By name, how often each is drawn.


def step(weight=1):
    """A step returns True if it took effect."""

    def register(method):
        STEPS[method.__name__] = weight
        return method

    return register


def drive(feed, seed, count, envelope=None, **settings):
    """At least so many steps on one new lake after another, until each kind has taken effect."""
    rng, tally = random.Random(f"{feed} {seed}"), Counter()
    wanted = {*STEPS, "published", "blocked", "malformed records"}
    wanted |= {"deleted rows"} if feed in ("changes", "snapshots") else set()
    while tally["steps"] < count or wanted - set(+tally):
        assert tally["steps"] < count + 400, f"these never happened: {wanted - set(+tally)}"
        with tempfile.TemporaryDirectory(prefix="dq-test-") as folder:
            machine = Machine(folder, rng, feed, envelope, settings, tally)
            for _ in range(70):
                lacking = wanted - set(+tally)
                if tally["steps"] >= count and not lacking:
                    break
                weights = [weight + 4 * (name in lacking) for name, weight in STEPS.items()]
                machine.take(*rng.choices(list(STEPS), weights))
    return tally


def require_equal(found, wanted):
    found, wanted = Counter(found), Counter(wanted)
    assert found == wanted, f"extra: {found - wanted}, missing: {wanted - found}"


def plain_name(path):
    return os.path.basename(path).partition(".")[0]


class Machine:
    def __init__(self, folder, rng, feed, envelope, settings, tally):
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
        print(self.spelling, self.model)
        self.names = {0: ["a"]}  # Each note column's present name, and then its aliases.
        self.fractional, self.numbers = set(), itertools.count(1)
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
            **settings,
        )
        self.declare_columns()
        self.discarded_rows = {}
        self.judged = {}  # The files that each date's last finished attempt saw.
        self.judged_under = {}  # And the settings.
        self.unfinished, self.waivers_changed, self.retracted = set(), set(), set()
        for day in DAYS[:2]:
            self.put(day, [[good_row(rng) for _ in range(rng.randint(1, 4))]])

    def take(self, name):
        print(name)
        if getattr(self, name)():
            self.tally.update([name, "steps"])
            self.the_lake_equals_the_model()
            if name in CUT_SHORT or self.rng.random() < 0.2:  # It costs as much as a step.
                assert not (found := verify(self.dataset)), found
        elif name in CUT_SHORT:
            self.the_lake_equals_the_model()

    def declare_columns(self):
        notes = {name: {"aliases": old, "required": False} for name, *old in self.names.values()}
        self.project.configure(columns={**self.spelling.declared, **notes})
        self.dataset = self.project.dataset

    def pick(self, among=None):
        return self.rng.choice(sorted(self.model.raw if among is None else among))

    def path(self, day, name):
        """Of a file, as it is stored now."""
        plain = Path(self.project.raw_url(day, name + self.spelling.suffix))
        return packed if (packed := Path(f"{plain}.gz")).exists() else plain

    def write(self, day, name, rows):
        number = next(self.numbers)
        # A file of mostly malformed records is refused as a whole.
        spoilt = [at for at, row in enumerate(rows) if at > 1 and isinstance(row, Malformed)][:1]
        rows = tuple(row if at in spoilt else tuple(row) for at, row in enumerate(rows))
        self.tally["malformed records"] += len(spoilt)
        # Snapshots must often repeat a row, though two files of one date must not.
        note = int(name) if self.model.snapshot and name.isdigit() else number
        notes = {c: 1000 * c + note + 0.5 * (c in self.fractional) for c in self.names}
        self.model.raw.setdefault(day, {})[name] = File(rows, tuple(notes.items()), number)
        named = {self.names[column][0]: note for column, note in notes.items()}
        text = self.spelling.text(rows, named, older=3 + number % 4) + "\n" * number
        print(
            "  writes",
            day,
            name,
            [("malformed", r) if isinstance(r, Malformed) else r for r in rows],
        )
        self.path(day, name).unlink(missing_ok=True)
        self.project.deliver(day, text, name + self.spelling.suffix)

    def remove(self, day, name):
        self.path(day, name).unlink()
        del self.model.raw[day][name]

    def put(self, day, files, at_once=True):
        for name in list(self.model.raw.get(day, ())):
            self.remove(day, name)
        for number, rows in enumerate(files):
            self.write(day, str(number), rows)
        if at_once:
            self.agree(self.gate(day, "run"))
        return True

    def put_some(self):
        return self.put(self.pick(DAYS), [some_rows(self.rng)])

    def gate(self, day, trigger, drop_missing=False):
        return pipeline.gate_date(
            self.dataset, day.date, pipeline.Request(trigger, None, drop_missing)
        )

    def agree(self, attempt, drop_missing=False):
        day, rows = attempt.partition, attempt.rows
        print("  gates", day, attempt.trigger, attempt.outcome, rows)
        verdict = self.model.judge(day, attempt.trigger == "reprocess", drop_missing)
        assert attempt.outcome == verdict.outcome, attempt.causes
        before = {row[0]: row for _, row in self.model.curated()}
        withdrawn, leaving = self.model.withdrawn(day, verdict), self.model.leaving(day, verdict)
        revived = self.model.revived(day, verdict)
        self.model.decide(day, verdict)
        published = [row for dated, row in self.model.curated() if dated == day]
        assert rows.accounted_for and rows.erased == verdict.erased
        assert (rows.read, rows.held) == (verdict.read, len(verdict.held))
        assert rows.quarantined == len(verdict.failed) + verdict.discarded
        assert rows.published == (len(published) if verdict.outcome == "published" else 0)
        if self.model.keyed and verdict.outcome == "published":
            after = {row[0]: row for _, row in self.model.curated()}
            arrived = after if self.model.snapshot else {row[0] for row in published}
            assert attempt.added == len(set(arrived) - set(before)) + len(revived)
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
            self.tally["deleted rows"] += attempt.deleted
        self.note_judged(day)
        self.unfinished.discard(day)
        self.tally[verdict.outcome] += 1
        return True

    def note_judged(self, day):
        self.judged[day] = dict(self.model.raw[day])
        self.judged_under[day] = self.project.path.read_text()
        self.waivers_changed.discard(day)
        self.retracted.discard(day)

    @step(3)
    def deliver(self):
        files = [some_rows(self.rng) for _ in range(self.rng.randint(1, 3))]
        return self.put(self.pick(DAYS), files, at_once=self.rng.random() < 0.75)

    def with_a_new_row(self, rows):
        rows = list(rows) or [None]
        rows[self.rng.randrange(len(rows))] = any_row(self.rng)
        return rows

    @step(2)
    def deliver_much_the_same(self):
        rows = [row for file in self.model.raw[self.pick()].values() for row in file.rows]
        return self.put(self.pick(DAYS), [self.with_a_new_row(rows)])

    @step()
    def change(self):
        name = self.pick(files := self.model.raw[day := self.pick()])
        self.write(day, name, self.with_a_new_row(files[name].rows))
        return True

    @step()
    def shrink_or_empty(self):
        name = self.pick(files := self.model.raw[day := self.pick()])
        self.write(day, name, files[name].rows[: self.rng.randint(0, 2)])
        return True

    @step()
    def expire_a_file(self):
        if days := [day for day, files in self.model.raw.items() if len(files) > 1]:
            self.remove(day := self.pick(days), self.pick(self.model.raw[day]))
            return self.run()
        return False

    @step()
    def replace_expired_files(self):
        """All of a date's files expire, and then one comes under a new name."""
        names = list(files := self.model.raw[day := self.pick()])
        rows = self.with_a_new_row(row for file in files.values() for row in file.rows)
        self.write(day, f"late-{next(self.numbers)}", rows)
        for name in names:
            self.remove(day, name)
        return self.run()

    @step()
    def resend_under_a_new_name(self):
        files, keep_both = self.model.raw[day := self.pick()], self.rng.random() < 0.5
        name, new = self.pick(files), f"again-{next(self.numbers)}"
        if keep_both and (self.model.repairs[day, files[name]] or not files[name].rows):
            return False
        old = self.path(day, name)
        shutil.copy(old, old.with_name(new + "".join(old.suffixes)))
        files[new] = files[name]
        if not keep_both:
            self.remove(day, name)
        self.run()
        if keep_both:
            self.remove(day, new)
        return True

    @step()
    def compress_or_unpack(self):
        old = self.path(day := self.pick(), self.pick(self.model.raw[day]))
        if old.suffix == ".gz":
            old.with_suffix("").write_bytes(gzip.decompress(old.read_bytes()))
        else:
            Path(f"{old}.gz").write_bytes(gzip.compress(old.read_bytes()))
        old.unlink()
        return self.run()

    @step()
    def rename_a_column(self):
        self.names[self.pick(self.names)].insert(0, f"n{next(self.numbers)}")
        self.declare_columns()
        return self.put_some()

    @step()
    def widen_a_column(self):
        self.fractional.add(self.pick(self.names))
        return self.put_some()

    @step()
    def reuse_a_name(self):
        names = self.names[self.pick(self.names)]
        if len(names) < 2 or len(self.names) > 2 or self.unfinished:
            return False
        if names[0] not in Lake(self.dataset).registry().stored_types():
            return False
        self.names[len(self.names)] = [names.pop()]
        self.declare_columns()
        # In a file that was never published, nothing could tell which column the name means.
        for other, files in self.model.raw.items():
            if other not in self.model.published or self.model.published[other].files != files:
                for name, file in list(files.items()):
                    self.write(other, name, file.rows)
        return self.put_some()

    @step()
    def change_rules(self):
        self.model.least_value, self.model.least_rows = self.pick(range(5)), self.pick([0, 1])
        self.project.set_rules(self.model.rules)
        return True

    @step()
    def waive_or_revoke(self):
        if not (days := [day for day in self.model.raw if day >= min(self.judged)]):
            return False
        if self.model.waived[day := self.pick(days)] and self.rng.random() < 0.5:
            waive.revoke(self.dataset, day, None, "tester", "a test")
            self.model.waived[day].clear()
        else:
            for limit in ("max_quarantined", "max_deleted"):
                waive.grant(self.dataset, day, limit, "tester", "a test")
            self.model.waived[day].append(self.model.delivery(day))
        self.waivers_changed.add(day)
        return True

    def is_due(self, day):
        now, seen = self.model.raw[day], self.judged.get(day, {})
        nothing_new = all(file in seen.values() for file in now.values())
        if day in self.retracted:
            # A change of a file that an erasure listed may only be its scrubbing.
            listed = {plain_name(n) for at, n in erasures.listed_files(self.dataset) if at == day}
            new = {name for name, file in now.items() if file not in seen.values()}
            return len(now) > len(seen) or bool(new - listed.intersection(seen))
        is_retried = day in self.waivers_changed or (
            day in self.model.blocked and self.judged_under[day] != self.project.path.read_text()
        )
        expired = nothing_new and len(now) < len(seen) and self.model.has_lost_files(day)
        if expired and (day not in self.model.blocked or self.model.blocked[day].lost):
            return False
        return now != seen or (is_retried and not self.model.has_lost_files(day))

    @step()
    def run(self):
        due = set(filter(self.is_due, self.model.raw))
        attempts = pipeline.run_dataset(self.dataset)
        handled = {attempt.partition for attempt in attempts}
        assert due - self.unfinished <= handled <= due | self.unfinished
        for attempt in attempts:
            self.agree(attempt)
        self.unfinished.clear()
        return True

    @step(2)
    def reprocess(self):
        drop_missing = self.rng.random() < 0.5
        return self.agree(self.gate(self.pick(), "reprocess", drop_missing), drop_missing)

    def an_open_row(self):
        """With its date and file, if one is of a file that is still there."""
        lake, settled = Lake(self.dataset), set(self.judged) - self.unfinished - self.retracted
        days = [
            d for d in settled if self.judged[d] == self.model.raw[d] and self.model.open_rows(d)
        ]
        if not days:
            return None
        rows = backlog.open_rows(lake, day := self.pick(days), day).collect()
        current = [f"{file.name} {file.sha256}" for file in lake.ledger.attempts(day)[-1].files]
        rows = rows.filter(pl.format("{} {}", "_dq_source_file", backlog.CHECKSUM).is_in(current))
        if rows.is_empty():
            return None
        row = rows.row(self.rng.randrange(rows.height), named=True)
        return day, self.model.raw[day][plain_name(row["_dq_source_file"])], row

    @step(2)
    def repair(self):
        key, order, value = good_row(self.rng)
        row = key, self.rng.choice([order] * 5 + [None]), self.rng.choice([value] * 5 + [-1])
        return not self.model.is_erased(row) and self.correct(row)

    @step()
    def discard(self):
        return self.correct(None)

    def correct(self, row):
        if not (found := self.an_open_row()):
            return False
        (day, file, chosen), lake = found, Lake(self.dataset)
        doubles = {name for name, dtype in lake.raw_types().items() if dtype.is_float()}
        if any(note % 1 and doubles.isdisjoint(self.names[c]) for c, note in file.notes):
            return False  # A corrected row cannot widen a column.
        edit = {backlog.ID: chosen[backlog.ID], backlog.DISCARD: None if row else "a test row"}
        if row:
            notes = {self.names[column][0]: f"{note:.10g}" for column, note in file.notes}
            for name, cell in (self.spelling.record(row) | notes).items():
                edit[name] = cell if cell is None or isinstance(cell, str) else json.dumps(cell)
        submission = repair.compare(lake, pl.DataFrame([edit], dict.fromkeys(edit, pl.String)))
        if not submission.corrections:
            return False
        repair.store(lake, submission, "tester")
        position, repairs = chosen["_dq_source_row"], self.model.repairs[day, file]
        print("  corrects", day, position, "to", row)
        self.model.discarded[day, file].pop(position, None)
        if row is None:
            before = self.model.as_read(repairs.get(position) or file.rows[position - 1])
            self.model.discarded[day, file][position] = before[0]
            self.discarded_rows[day, file, position] = before
        repairs[position] = row
        return self.agree(self.gate(day, "repair"))

    @step(2)
    def fail_at_a_write(self):
        day, attempt, error = self.pick(), None, self.rng.choice([Killed, StorageError])
        verdict, before = self.model.judge(day, may_withdraw=True), self.markers(day)
        with suppress(Killed), at_write(self.pick(range(45)), raising(error("injected"))) as failed:
            attempt = self.gate(day, "reprocess")
        summarise(Lake(self.dataset))  # As any later command does.
        if attempt and attempt.outcome != "error":
            return self.agree(attempt) and bool(failed)
        if self.markers(day) != before:
            self.model.decide(day, verdict)
            self.note_judged(day)
        self.unfinished.add(day)
        self.dataset = self.project.dataset  # A new process has no handles.
        return True

    def undo(self, command, most_writes):
        """Whether it was cut short. Then comes what every run does first."""
        with suppress(Killed), at_write(self.pick(range(most_writes)), raising(Killed())) as killed:
            command()
        self.tally["kills"] += len(killed)
        resume(lake := Lake(self.dataset))
        summarise(lake)
        return bool(killed)

    @step()
    def retract(self):
        before = len(self.project.attempts(day := self.pick()))
        self.undo(lambda: retract(self.dataset, day, "tester", "a test"), 60)
        if len(self.project.attempts(day)) == before:
            return False
        print("  retracts", day)
        self.model.retract(day)
        self.note_judged(day)
        self.retracted.add(day)
        self.unfinished.discard(day)
        return True

    @step()
    def erase(self):
        index, value = self.rng.choice([(0, self.pick([1, 2, 3, 4])), (2, self.pick([3, 4, 5, 6]))])
        key = (
            ()
            if index
            else zip(self.spelling.key_types, self.spelling.key_cells(value), strict=True)
        )
        matches = [(name, str(cell)) for name, cell in key or [("v", value)]]
        if len(self.model.erased) > 1 or self.unfinished or not self.model.published:
            return False
        before, blanked, left = len(erasures.in_force(self.dataset)), self.blanked(), []
        print("  erases", matches)
        self.undo(lambda: left.extend(erase(self.dataset, matches, "tester", "a test").left), 80)
        assert not left, left
        if len(erasures.in_force(self.dataset)) == before:
            return False
        self.model.erase(index, value, blanked)
        self.model.forget_keys_without_rows(self.has_no_version)
        for (day, file), repairs in self.model.repairs.items():
            for at in repairs:
                if self.model.is_erased(repairs[at] or self.discarded_rows[day, file, at]):
                    repairs[at] = BLANKED
                    self.model.discarded[day, file].pop(at, None)
        self.nothing_erased_is_stored()
        return True

    def nothing_erased_is_stored(self):
        tags = [
            f"/value{value}>" if index else f"<key{value}/" for index, value in self.model.erased
        ]
        assert not [file for tag in tags for file in files_with(tag, self.project.folder / "lake")]

    def blanked(self):
        """The open rows that have lost their values. Each must lack a matched column."""
        found = defaultdict(set)
        for row in self.project.open_rows().to_dicts():
            if not any(row.get(name) for name in ("tag", "after", "_dq_record")):
                day = Partition(row["dt"])
                outcome = self.project.attempts(day)[row["_dq_attempt"] - 1].outcome
                at = plain_name(row["_dq_source_file"]), row["_dq_source_row"]
                found[day, outcome].add(at)
                verdicts = self.model.published if outcome == "published" else self.model.blocked
                record = verdicts[day].records[at]
                assert any(
                    record[i] in (None, JUNK, UNREAD, UNPARSED) for i, _ in self.model.erased
                )
        return found

    def has_no_version(self, key):
        """Which keys an erased record once had depends on what maintenance has left of the past."""
        lake, texts = Lake(self.dataset), map(str, self.spelling.key_cells(key))
        cells = dict(zip(self.spelling.key_types, texts, strict=True))
        return not list(stored_rows(lake, lake.built_shape(), cells))

    @step()
    def rebuild(self):
        """With or without order_by. The model gates every published date into an empty lake."""
        model, days, order = self.model, sorted(self.model.published), list(self.spelling.order)
        if self.unfinished or not days or any(map(model.has_lost_files, days)):
            return False
        ordered = model.keyed and not model.ordered
        built = replace(model, ordered=ordered, published={}, blocked={})
        for day in days:
            verdict, had = built.judge(day, may_withdraw=True), model.published[day].read
            gone = had if model.is_anew(day) else had - verdict.read
            if verdict.outcome == "published" and gone <= LIMIT * had:
                built.decide(day, verdict)
        self.project.configure(order_by=order if ordered else None)
        self.dataset, before = self.project.dataset, self.markers(days[0])
        cut_short = self.undo(lambda: rebuild(self.dataset, "tester"), 200)
        if self.markers(days[0]) == before:
            assert list(built.published) != days or cut_short
            self.project.configure(order_by=order if model.ordered else None)
            self.dataset = self.project.dataset
            return False
        assert list(built.published) == days
        blocked = {day: verdict for day, verdict in model.blocked.items() if day not in days}
        self.model = replace(built, blocked=blocked)
        for day in days:
            self.note_judged(day)
        return True

    def markers(self, day):
        lake = Lake(self.dataset)
        return lake.curated.published_attempt(day), lake.quarantine.decided(day, "blocked")

    @step()
    def maintain(self):
        with suppress(Killed), at_write(self.pick(range(90)), raising(Killed())) as killed:
            maintain(Lake(self.dataset), timedelta(0))
        summarise(Lake(self.dataset))
        self.nothing_erased_is_stored()
        return not killed

    @step()
    def refer(self):
        """Another dataset, which has each key once, is judged against this one."""
        if not self.model.published or self.unfinished:
            return False
        day, folder, key = self.pick(DAYS), self.project.folder, ",".join(self.spelling.key_types)
        rows = "".join(
            ",".join(map(str, [n, *self.spelling.key_cells(n)])) + "\n" for n in KEY_VALUES
        )
        storage.at(url := f"{folder}/other/{day}.csv").write(url, f"n,{key}\n{rows}".encode())
        (folder / "other.dqdl").write_text(
            f'Rules = [ ReferentialIntegrity "{key}" "d.{{{key}}}" >= 0, '
            'CustomSql "select coalesce(sum(v * 100 + 1), 0) from d" >= 0 ]'
        )
        other = {"raw": "other/{date}.csv", "rules": "other.dqdl", "gate": OPEN_GATE}
        other |= {"references": {"d": {"dataset": "d"}}, "columns": self.spelling.key_types}
        datasets = {"d": self.project.settings, "other": other}
        (folder / "both.yaml").write_text(yaml.safe_dump(self.project.top | {"datasets": datasets}))
        dataset = config.load(folder / "both.yaml").dataset("other")
        attempt = pipeline.gate_date(dataset, day.date, pipeline.Request("reprocess"))
        print("  refers on", day, attempt.outcome)
        if attempt.outcome == "not_ready" and day not in self.model.published:
            return False
        assert attempt.outcome == "published", attempt.causes
        [total] = (value for name, value in attempt.metrics.items() if "CustomSQL" in name)
        assert total == sum(row[2] * 100 + 1 for _, row in self.model.as_of(day))
        keys = {each: {row[0] for _, row in self.model.as_of(each)} for each in DAYS}
        earlier = {key for each in DAYS if each <= day for key in keys[each]}
        known = keys[day] | (set().union(*keys.values()) - earlier)
        published = read_delta(dataset.curated_url).filter(dt=str(day))
        assert set(published["n"]) == known.intersection(KEY_VALUES)
        return True

    def as_in_the_model(self, stored):
        """A column may not have been renamed in curated yet, but it is under one of its names."""
        notes = {
            column: stored[name]
            for column, names in self.names.items()
            for name in names
            if stored.get(name) is not None
        }
        return stored["dt"], *(stored[name] for name in self.spelling.types), *sorted(notes.items())

    def snapshots(self):
        """Each published snapshot's rows, and the keys that it keeps as they were."""
        cells = self.spelling.cells
        for day, verdict in self.model.published.items():
            rows = [row for row in verdict.winners if not self.model.is_delete(row)]
            yield from ((str(day), *cells(row)[:-1]) for row in rows)
            kept = verdict.kept - {row[0] for row in verdict.winners} - {None, JUNK, UNREAD}
            yield from ((str(day), *cells((key, None, None))[:-1]) for key in kept)

    def the_lake_equals_the_model(self):
        stored = map(self.as_in_the_model, self.project.curated().iter_rows(named=True))
        cells = self.spelling.cells
        require_equal(stored, ((str(d), *cells(row), *row[3]) for d, row in self.model.curated()))
        if self.model.snapshot:
            columns = list(self.spelling.types)[:-1]
            require_equal(stored_snapshots(Lake(self.dataset), columns), self.snapshots())

        opened = self.project.open_rows().to_dicts()
        for day in set(self.model.raw) - self.unfinished:
            found = [
                (row["_dq_status"], plain_name(row["_dq_source_file"]), row["_dq_source_row"])
                for row in opened
                if row["dt"] == str(day)
            ]
            require_equal(found, self.model.open_rows(day))
