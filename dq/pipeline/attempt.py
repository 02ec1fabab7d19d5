"""One attempt: the gate's diagram, for any target."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause
from dq.lake.tables.retries import MOST_TRIES
from dq.pipeline.failure import FAILURES, undecided

Inputs = TypeVar("Inputs")
Evaluated = TypeVar("Evaluated")
Plan = TypeVar("Plan")
T = TypeVar("T")


@dataclass(frozen=True)
class Choice(Generic[Plan]):
    """Why the rows may not be published, or else how they will be."""

    causes: Sequence[Cause] = ()
    plan: Plan | None = None


class Target(Protocol[Inputs, Evaluated, Plan]):
    """What is judged, and where its rows go. Steps pass paths and summaries, never rows."""

    @property
    def name(self) -> str: ...

    def claim(self, partition: Partition) -> AbstractContextManager[Attempt]:
        """The attempt's first record. Leaving the block frees what the attempt has downloaded."""

    def ingest(self, claim: Attempt) -> Inputs: ...

    def evaluate(self, inputs: Inputs) -> Evaluated: ...

    def choose(self, evaluated: Evaluated) -> Choice[Plan]: ...

    def hold(self, evaluated: Evaluated, causes: Sequence[Cause]) -> Attempt:
        """Every row goes to quarantine."""

    def quarantine(self, evaluated: Evaluated) -> None:
        """The failed rows become durable now, and open once the publish has landed."""

    def publish(self, evaluated: Evaluated, plan: Plan) -> Attempt: ...

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        """Record why there is no verdict. An abandoned attempt is started again."""


class Step(Protocol):
    """Makes a call. The flows make it as a Prefect task."""

    def __call__(self, work: Callable[..., T], /, *values: Any) -> T: ...


def call(work: Callable[..., T], /, *values: Any) -> T:
    return work(*values)


def attempt(target: Target[Any, Any, Any], claim: Attempt, step: Step = call) -> Attempt:
    inputs = step(target.ingest, claim)
    evaluated = step(target.evaluate, inputs)
    choice = step(target.choose, evaluated)
    if choice.causes:
        return step(target.hold, evaluated, choice.causes)
    step(target.quarantine, evaluated)
    return step(target.publish, evaluated, choice.plan)


def decide(target: Target[Any, Any, Any], partition: Partition, step: Step = call) -> Attempt:
    """Attempt a date until no other run overtakes it. A failure of any kind is an outcome."""
    try:
        for _ in range(MOST_TRIES):
            with target.claim(partition) as claim:
                try:
                    return attempt(target, claim, step)
                except FAILURES as error:
                    if (ended := target.give_up(claim, error)).state != "abandoned":
                        return ended
        raise DqError(f"other runs overtook it {MOST_TRIES} times; run it when they have ended")
    except DqError as error:
        return undecided(Attempt.starting(target.name, partition), error)
