"""Many partitions to a commit. Each ends as it would alone, and a crash costs at most the group."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile

from dq.core.errors import DqError, Missing, NotReady, Stale
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause
from dq.lake.changeset import Plan
from dq.lake.group import Group
from dq.lake.ledger import exclusions
from dq.pipeline import failure
from dq.pipeline.attempt import decide
from dq.pipeline.evaluate import EvaluatedDate
from dq.pipeline.ingest import Basis, DateInputs
from dq.pipeline.raw.delivery import same_files
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.targets.ahead import Ahead, Started
from dq.pipeline.targets.dataset import DatasetTarget

# A group ends at the first of these. Past them a commit is a small part of the work.
MOST_PARTITIONS, MOST_ROWS, MOST_SECONDS = 64, 2_000_000, 20


def next_group(target: DatasetTarget, partitions: Sequence[Partition]) -> list[Partition]:
    """The first few, if they can go together.

    On Iceberg each attempt has branches, and a reference to itself goes by curated's version. What
    may be a retry is rehearsed first, on the lake as it is.
    """
    dataset, is_run = target.lake.dataset, target.context.request.trigger == "run"
    if dataset.format != "delta" or dataset.own_aliases:
        return []
    some = partitions[:MOST_PARTITIONS]
    if is_run and dataset.references:
        with suppress(DqError):  # The attempt meets it too, and records it.
            return list(takewhile(lambda at: not target.lake.curated.is_published(at), some))
        return []
    return list(some)


def decide_together(
    target: DatasetTarget, ahead: Ahead, partitions: Sequence[Partition]
) -> list[Attempt]:
    """As many of these as fill a group, from the first."""
    grouping, decided = Grouping(target, ahead, partitions), []
    try:
        for partition in takewhile(grouping.takes, partitions):
            decided.append(decide(grouping, partition))
        grouping.commit()
    finally:
        grouping.close()
    return [grouping.committed.get(each.partition, each) for each in decided]


@dataclass(frozen=True)
class Member:
    claim: Attempt
    record: Attempt
    basis: Basis


class Grouping:
    """Whatever is not a plain publish has the group committed first, and then goes on alone."""

    def __init__(self, alone: DatasetTarget, ahead: Ahead, partitions: Sequence[Partition]) -> None:
        self.name, self.lake = alone.name, alone.lake
        self.choose, self.quarantine = alone.choose, alone.quarantine
        self.partitions, self.committed = partitions, dict[Partition, Attempt]()
        self._alone, self._members = alone, list[Member]()
        self._group: Group | None = None
        self._ahead, self._early = ahead, list[EvaluatedDate]()
        self._next: Started | None = None
        self._rows, self._end = 0, time.monotonic() + MOST_SECONDS
        self._excluded: exclusions.Exclusions = {}

    def takes(self, partition: Partition) -> bool:
        has_room = self._rows < MOST_ROWS and time.monotonic() < self._end
        return has_room or bool(self._next) or partition == self.partitions[0]

    @contextmanager
    def claim(self, partition: Partition) -> Iterator[Attempt]:
        if self._next and self._next.claim.partition == partition:
            started, self._next = self._next, None
            with started.held, self._alone.context.attempt:
                self._claim, self._early = (
                    started.claim,
                    [*filter(None, [self._ahead.result(started)])],
                )
                yield self._claim
        else:
            self._wait()
            with self._alone.claim(partition) as self._claim:
                yield self._claim

    def ingest(self, claim: Attempt) -> DateInputs:
        if not self._group:
            self._excluded = exclusions.in_force(self.lake.dataset)
            self._group = Group(self.lake, self._from(claim.partition))
        return self._early[0].inputs if self._early else self._alone.ingest(claim)

    def evaluate(self, inputs: DateInputs) -> EvaluatedDate:
        found = self._early.pop() if self._early else self._alone.evaluate(inputs)
        self._rows += found.record.rows.read
        following = self._from(found.record.partition)[1:2]
        if (
            following
            and not self._next
            and self.takes(*following)
            and self._ahead.may_follow(found)
        ):
            request = self._alone.context.request
            with suppress(DqError):  # Its own turn meets it too, and records it.
                claim = self.lake.claim(following[0], request.trigger, request.run_url)
                self._next = self._ahead.start(claim)
        return found

    def _from(self, partition: Partition) -> Sequence[Partition]:
        return self.partitions[self.partitions.index(partition) :]

    def _wait(self) -> None:
        """Two partitions are never judged at once, since they share their references."""
        wait([self._next.judged] if self._next else [])

    def hold(self, evaluated: EvaluatedDate, causes: Sequence[Cause]) -> Attempt:
        self.commit()
        return self._alone.hold(evaluated, causes)

    def publish(self, evaluated: EvaluatedDate, plan: Plan) -> Attempt:
        assert self._group and plan.made
        if plan.made.contract != self.lake.curated.contract():
            self.commit()
            return self._alone.publish(evaluated, plan)
        self._group.add(plan.made)
        [record] = plan.made.records
        self._members.append(Member(self._claim, record, evaluated.inputs.basis))
        return record

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        if not isinstance(error, NotReady | Missing) and not self.commit():
            error = Stale()  # It may have failed only for what it read of the others.
        return self._alone.give_up(claim, error)

    def close(self) -> Plan | None:
        self._wait()
        group, self._group, self._early = self._group, None, []
        return group.close(self._require_current) if group else None

    def commit(self) -> bool:
        """Whether it landed. If anything has changed, its partitions are gated again, singly."""
        plan, claims = self.close(), [member.claim for member in self._members]
        try:
            ended = self.lake.commit(claims, plan) if plan else []
        except failure.FAILURES as error:
            ended = [self._alone.give_up(claim, error) for claim in claims]
        self._members = []
        for each in ended:
            is_lost = each.state == "abandoned"
            self.committed[each.partition] = (
                decide(self._alone, each.partition) if is_lost else each
            )
        return all(each.outcome == "published" for each in ended)

    def _require_current(self) -> None:
        lake, dataset = self.lake, self.lake.dataset
        if exclusions.in_force(dataset) != self._excluded:
            raise Stale
        for member in self._members:
            at, then = member.claim.partition, member.basis
            now = Basis.of(lake, at, then.contract, then.history)
            if now != then or not same_files(
                dataset, files_of(dataset, at, lake.ledger), member.record.files
            ):
                raise Stale
