"""The steps in which a person decides something, or another dataset refers to this one."""

import json

import polars as pl
import yaml
from support.feeds import good_row
from support.machine.bench import DAYS, plain_name
from support.machine.deliveries import Deliveries
from support.machine.steps import step
from support.project import OPEN_GATE, read_delta

from dq import config, pipeline, storage
from dq.lake import Lake
from dq.operations import backlog, repair, waive
from dq.operations.dates import to_reprocess

KEY_VALUES = (1, 2, 3, 4)


class Commands(Deliveries):
    @step()
    def change_rules(self):
        self.model.least_value, self.model.least_rows = self.pick(range(5)), self.pick([0, 1])
        self.project.set_rules(self.model.rules)
        return True

    @step()
    def waive_or_revoke(self):
        if self.model.waived[partition := self.pick()] and self.rng.random() < 0.5:
            waive.revoke(self.dataset, [partition], None, "tester", "a test")
            self.model.waived[partition].clear()
        else:
            for limit in ("max_quarantined", "max_deleted"):
                waive.grant(self.dataset, partition, limit, "tester", "a test")
            self.model.waived[partition].append(self.model.delivery(partition))
        print("  waives or revokes", partition)
        self.decisions[partition] += 1
        return True

    @step(2)
    def reprocess(self):
        """One partition, which the name of its file or its date must lead to."""
        partition, drop_missing = self.pick(), self.rng.random() < 0.5
        dated = [each for each in self.model.raw if each.whole == partition.whole]
        assert to_reprocess(self.dataset, partition.whole, None, drop_missing=True) == dated
        if partition.unit == "file":
            [name] = self.model.raw[partition]
            file = str(self.path(self.partitions.place(partition, name)))
            if not any(
                name in had for p, had in self.partitions.last_files.items() if p != partition
            ):
                assert to_reprocess(self.dataset, partition.whole, None, True, file) == [partition]
        return self.agree(self.gate(partition, "reprocess", drop_missing), drop_missing)

    def an_open_row(self):
        """With its partition and file, if one is of a file that is still there."""
        lake, latest = Lake(self.dataset), self.partitions.latest
        settled = (p for p in latest if latest[p].files == self.model.raw.get(p))
        if not (found := {p for p in settled if self.model.open_rows(p)} - self.unfinished):
            return None
        files = lake.ledger.attempts(partition := self.pick(found))[-1].files
        current = [f"{partition} {file.name} {file.sha256}" for file in files]
        source = pl.format("{} {} {}", "_dq_date", "_dq_source_file", backlog.CHECKSUM)
        rows = backlog.open_rows(lake, partition.date, partition.date).collect()
        if (rows := rows.filter(source.is_in(current))).is_empty():
            return None
        row = rows.row(self.rng.randrange(rows.height), named=True)
        return partition, self.model.raw[partition][plain_name(row["_dq_source_file"])], row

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
        (partition, file, chosen), lake = found, Lake(self.dataset)
        name, position = plain_name(chosen["_dq_source_file"]), chosen["_dq_source_row"]
        if self.model.snapshot and (
            partition in self.missing_repairs or (name, position) in self.model.carried(partition)
        ):
            return False  # The model knows records only as raw has them.
        doubles = {name for name, dtype in lake.raw_types().items() if dtype.is_float()}
        if any(note % 1 and doubles.isdisjoint(self.names[c]) for c, note in file.notes):
            return False  # A corrected row cannot widen a column.
        edit = {backlog.ID: chosen[backlog.ID], backlog.DISCARD: None if row else "a test row"}
        if row:
            notes = {self.names[column][0]: f"{note:.10g}" for column, note in file.notes}
            for column, cell in (self.spelling.record(row) | notes).items():
                edit[column] = cell if cell is None or isinstance(cell, str) else json.dumps(cell)
        submission = repair.compare(lake, pl.DataFrame([edit], dict.fromkeys(edit, pl.String)))
        if not submission.corrections:
            return False
        repair.store(lake, submission, "tester")
        self.decisions[partition] += 1
        self.files_by_checksum[chosen[backlog.CHECKSUM]] = file
        repairs = self.model.repairs[partition, file]
        if self.model.snapshot:
            self.missing_repairs |= {other for other in self.partitions.latest if other > partition}
            if not self.model.erased or (partition, file, position) in self.lasting_in_the_lake():
                self.model.lasting[partition, file, position] = name
        print("  corrects", partition, position, "to", row)
        self.model.discarded[partition, file].pop(position, None)
        if row is None:
            before = self.model.as_read(repairs.get(position) or file.rows[position - 1])
            self.model.discarded[partition, file][position] = before[0]
            self.discarded_rows[partition, file, position] = before
        repairs[position] = row
        self.agree(self.gate(partition, "repair"))
        if self.model.snapshot and not self.unfinished and self.rng.random() < 0.7:
            self.deliver_again(partition)
        return True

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
        if attempt.outcome == "not_ready" and not self.is_whole(day):
            return False
        assert attempt.outcome == "published", attempt.causes
        [total] = (value for name, value in attempt.metrics.items() if "CustomSQL" in name)
        published = sorted(self.model.published)
        last = max((each for each in published if each.whole <= day), default=published[0])
        assert total == sum(row[2] * 100 + 1 for _, row in self.model.as_of(last))
        keys = {each: {row[0] for _, row in self.model.as_of(each)} for each in published}
        earlier = {key for each in published if each <= last for key in keys[each]}
        known = keys[last] | (set().union(*keys.values()) - earlier)
        passed = read_delta(dataset.curated_url).filter(dt=str(day))
        assert set(passed["n"]) == known.intersection(KEY_VALUES)
        return True

    def is_whole(self, day):
        """Whether nothing more is awaited of a date."""
        published = {each for each in self.model.published if each.whole == day}
        if not self.partitions.is_dated:
            return True
        if self.partitions.unit_of(day) == "file":
            come = {each for each in self.model.raw if each.whole == day}
            return bool(published) and come <= published
        return any(each == day or each.hour == 23 for each in published)
