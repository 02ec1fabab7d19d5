"""Where a whole dataset stands: its state, since when, and what to do next."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile

from dq.config import Dataset
from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.ledger.attempts import Dated, Ledger
from dq.lake.ledger.counted import counting
from dq.notify.wording import last_few
from dq.pipeline import RunContext, overdue
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.raw.due import awaiting

# Worst first. A broken dataset's runs cannot start.
TROUBLE = ("broken", "error", "blocked", "missing")
STATES = (*TROUBLE, "never run", "waiting", "published")


@dataclass(frozen=True)
class Standing:
    dataset: str
    state: str
    since: datetime | None = None
    detail: str = ""
    command: str = ""  # The next one to run.
    open: Sequence[Attempt] = ()  # The last word on each date that needs a person, oldest first.
    newest: Partition | None = None  # The last date that is published.

    @property
    def in_trouble(self) -> bool:
        return self.state in TROUBLE


def standings(datasets: Sequence[Dataset]) -> list[Standing]:
    """Worst first."""
    return sorted(map(standing, datasets), key=lambda each: STATES.index(each.state))


def standing(
    dataset: Dataset, ledger: Ledger | None = None, raw: Collection[Partition] | None = None
) -> Standing:
    """Whoever has read the ledger or listed raw passes it, so that it is done once."""
    try:
        RunContext().ruleset(dataset)
        RunContext().references.available(dataset)
        raw = files_by_partition(dataset) if raw is None else raw
        lake = Lake(dataset, ledger)
        found = _standing(dataset, counting(dataset, lake.ledger.last_seen()), raw)
        if found.newest:  # What stops every run, even one with nothing to gate.
            lake.require_in_step()
            lake.require_same_key()
        return found
    except DqError as error:
        named = re.search("`(dq (rebuild|reprocess) [^`]+)`", str(error))
        command = named[1] if named else f"dq run {dataset.name}"
        return Standing(dataset.name, "broken", None, str(error), command)


def _standing(dataset: Dataset, ledger: Dated, raw: Collection[Partition]) -> Standing:
    name, counts = dataset.name, awaiting(dataset, raw, ledger)
    done = {at: [a for a in ledger[at] if a.state == "done"] for at in ledger if counts(at)}
    latest = {partition: attempts[-1] for partition, attempts in done.items() if attempts}
    published = [attempt for attempt in latest.values() if attempt.outcome == "published"]
    newest = max((attempt.partition for attempt in published), default=None)
    latest |= {late.partition: late for late in overdue(dataset, datetime.now(UTC), ledger, raw)}
    troubled = [latest[at] for at in sorted(latest) if latest[at].outcome in TROUBLE]
    if troubled:
        state = min((str(attempt.outcome) for attempt in troubled), key=STATES.index)
        worst = [attempt for attempt in troubled if attempt.outcome == state]
        since = min(_began(dataset, each, ledger.get(each.partition, [])) for each in worst)
        command = f"dq explain {name} --date {worst[-1].partition}"
        command = command if state == "blocked" else f"dq run {name}"
        return Standing(name, state, since, _listed(troubled), command, troubled, newest)
    if waiting := [attempt for attempt in latest.values() if attempt.outcome == "not_ready"]:
        since = ledger[waiting[0].partition][0].started
        return Standing(name, "waiting", since, _listed(waiting), f"dq run {name}", (), newest)
    if newest is None:
        return Standing(name, "never run", None, "no date is published", f"dq run {name}")
    return Standing(name, "published", latest[newest].finished, f"up to {newest}", "", (), newest)


def _began(dataset: Dataset, latest: Attempt, attempts: Sequence[Attempt]) -> datetime:
    """When the date came into this state."""
    if latest.outcome == "missing" and (deadline := dataset.deadline_of(latest.partition)):
        return deadline
    alike = takewhile(lambda a: a.outcome == latest.outcome or a.state != "done", attempts[::-1])
    return min(attempt.started for attempt in (latest, *alike))


def _listed(attempts: Sequence[Attempt]) -> str:
    return last_few([f"{each.partition} {each.outcome}".replace("_", " ") for each in attempts], 3)
