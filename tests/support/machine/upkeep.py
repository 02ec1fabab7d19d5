"""The steps that undo or tidy up, and others that are killed at some write."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from support.faults import Killed, at_write, raising
from support.machine.bench import Bench, plain_name
from support.machine.steps import step
from support.model import BLANKED, JUNK, LIMIT, UNPARSED, UNREAD
from support.project import partition_of
from support.search import files_with

from dq.core.errors import BadRequest, StorageError
from dq.lake import Lake
from dq.lake.ledger import erasures
from dq.lake.maintenance import maintain
from dq.lake.summaries import summarise
from dq.operations.erase import erase
from dq.operations.explain import stored_rows
from dq.operations.rebuild import rebuild
from dq.operations.retract import retract
from dq.pipeline.raw.due import survey
from dq.pipeline.undo.handover import hand_over
from dq.pipeline.undo.resumption import resume


class Upkeep(Bench):
    def markers(self, partition):
        lake = Lake(self.dataset)
        return (
            lake.curated.published_attempt(partition),
            lake.quarantine.decided(partition, "blocked"),
            sum(
                a.state == "done" and a.outcome == "skipped"
                for a in lake.ledger.attempts(partition)
            ),
        )

    @step(2, is_cut_short=True)
    def fail_at_a_write(self):
        partition, attempt, error = self.pick(), None, self.rng.choice([Killed, StorageError])
        verdict = self.model.judge(partition, may_withdraw=True, repeat=self.as_a_copy(partition))
        before = self.markers(partition)
        with suppress(Killed), at_write(self.pick(range(45)), raising(error("injected"))) as failed:
            attempt = self.gate(partition, "reprocess")
        summarise(Lake(self.dataset))  # As any later command does.
        if attempt and attempt.outcome != "error":
            return self.agree(attempt) and bool(failed)
        print("  fails", partition, verdict.outcome, self.markers(partition) != before)
        if self.markers(partition) != before:
            self.decide(partition, verdict)
        self.unfinished.add(partition)
        self.dataset = self.project.dataset  # A new process has no handles.
        return True

    def undo(self, command, most_writes):
        """Whether it was cut short. Then comes what every run does first."""
        with (
            suppress(Killed),
            at_write(self.rng.randrange(most_writes), raising(Killed())) as killed,
        ):
            command()
        self.tally["kills"] += len(killed)
        resume(lake := Lake(self.dataset))
        summarise(lake)
        return bool(killed)

    def kill_a_handover(self):
        for partition in self.survey()[1][:1]:
            found, before = survey(self.dataset).handed_over[:1], self.markers(partition)
            assert [attempt.partition for attempt in found] == [partition]
            self.undo(lambda found=found: hand_over(Lake(self.dataset), found), 30)
            if self.markers(partition) != before:
                self.note_handed_over(partition)
            self.unfinished.add(partition)

    @step(moves_files=True, is_cut_short=True)
    def retract(self):
        """A partition, or all of a date's."""
        given = self.pick({*self.model.raw, *self.partitions.last_files})
        return self.take_back(given.whole if self.rng.random() < 0.3 else given, most_writes=60)

    def take_back(self, given, most_writes):
        if given in self.partitions.latest and given not in self.partitions.standing:
            self.run()  # It may have handed its files over.
        known = {*self.model.raw, *self.partitions.last_files}
        named = sorted(each for each in known if given in (each, each.whole))
        before = {each: self.markers(each)[0] for each in named}
        killed = self.undo(lambda: retract(self.dataset, given, "tester", "a test"), most_writes)
        done = [each for each in named if self.markers(each)[0] != before[each]]
        idle = {p for p in named if p.unit == "day" and p not in self.partitions.standing}
        assert killed or set(named) - set(done) <= idle - {*self.model.raw, *self.model.blocked}
        for partition in done:
            self.note_retracted(partition)
        return bool(done)

    @step(moves_files=True, is_cut_short=True)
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
        for (partition, file), repairs in self.model.repairs.items():
            for at in repairs:
                if self.model.is_erased(repairs[at] or self.discarded_rows[partition, file, at]):
                    repairs[at] = BLANKED
                    self.model.discarded[partition, file].pop(at, None)
        remembered = self.lasting_in_the_lake()
        self.model.lasting = {o: name for o, name in self.model.lasting.items() if o in remembered}
        listed = erasures.listed_files(self.dataset)
        self.partitions.listed = {(partition, plain_name(name)) for partition, name in listed}
        self.divide()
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
        for row in self.project.quarantine().to_dicts():
            is_current = row["_dq_status"] in ("failed", "held", "outdated")
            if is_current and not any(row.get(name) for name in ("tag", "after", "_dq_record")):
                partition = partition_of(row)
                outcome = self.project.attempts(partition)[row["_dq_attempt"] - 1].outcome
                at = plain_name(row["_dq_source_file"]), row["_dq_source_row"]
                found[partition, outcome].add(at)
                verdicts = self.model.published if outcome == "published" else self.model.blocked
                record = verdicts[partition].records[at]
                assert any(
                    record[i] in (None, JUNK, UNREAD, UNPARSED) for i, _ in self.model.erased
                )
        return found

    def has_no_version(self, key):
        """Which keys an erased record once had depends on what maintenance has left of the past."""
        lake, texts = Lake(self.dataset), map(str, self.spelling.key_cells(key))
        cells = dict(zip(self.spelling.key_types, texts, strict=True))
        return not list(stored_rows(lake, lake.built_shape(), cells))

    @step(is_cut_short=True)
    def rebuild(self):
        """With or without order_by. The model gates all that is published into an empty lake."""
        if self.unfinished:
            return False
        raw, has_lost = self.model.raw, self.model.has_lost_files
        if expired := sorted(p for p in self.model.published if p not in raw or has_lost(p)):
            with pytest.raises(BadRequest, match="expired"):
                rebuild(self.dataset, "tester")
            if self.rng.random() < 0.5:
                return False
            for partition in expired:
                self.take_back(partition, most_writes=10**6)
        model, order = self.model, list(self.spelling.order)
        if not (published := sorted(model.published)):
            return False
        ordered = model.keyed and not model.ordered
        built = replace(model, ordered=ordered, published={}, blocked={})
        for partition in published:
            verdict = built.judge(partition, may_withdraw=True, repeat=self.as_a_copy(partition))
            had = model.published[partition].read
            gone = had if model.is_anew(partition) else had - verdict.read
            if verdict.outcome == "published" and gone <= LIMIT * had:
                built.decide(partition, verdict)
        self.configure(order_by=order if ordered else None)
        before = self.markers(published[0])
        cut_short = self.undo(lambda: rebuild(self.dataset, "tester"), 200)
        if self.markers(published[0]) == before:
            assert list(built.published) != published or cut_short
            self.configure(order_by=order if model.ordered else None)
            return False
        assert list(built.published) == published
        blocked = {at: verdict for at, verdict in model.blocked.items() if at not in published}
        self.model = replace(built, blocked=blocked)
        for partition in published:
            self.note_judged(partition, "published")
        return True

    @step(2, is_cut_short=True)
    def maintain(self):
        with suppress(Killed), at_write(self.pick(range(120)), raising(Killed())) as killed:
            maintain(Lake(self.dataset), timedelta(0))
        summarise(lake := Lake(self.dataset))
        self.nothing_erased_is_stored()
        self.tally["joined files"] += any(file.is_shared for file in lake.curated.table.files())
        return not killed
