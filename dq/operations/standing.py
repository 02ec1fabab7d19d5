"""Where a whole dataset stands: its state, since when, and what to do next."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import takewhile

from dq.config import Dataset
from dq.core.errors import DqError
from dq.core.partition import DAY, Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.counted import counting
from dq.notify import wording
from dq.pipeline import RunContext, overdue
from dq.pipeline.raw.deadlines import MOST_MISSING, awaiting, has_deadlines, silent_since
from dq.pipeline.raw.unsettled import Unsettled

# Worst first. A broken dataset's runs cannot start.
TROUBLE = ("broken", "error", "blocked", "missing")
STATES = (*TROUBLE, "never run", "retracted", "waiting", "published")
SETTLED = ("published", "retracted", "skipped")
MOST_NAMED = 3


@dataclass(frozen=True)
class Standing:
    dataset: str
    state: str
    since: datetime | None = None  # In trouble: since the oldest problem that is still open.
    detail: str = ""
    command: str = ""  # The next one to run.
    open: Sequence[Attempt] = ()  # The last word on each date that needs a person, oldest first.
    newest: Partition | None = None  # The last date that is published.

    @property
    def in_trouble(self) -> bool:
        return self.state in TROUBLE

    @property
    def named(self) -> list[Attempt]:
        return _named(self.open)

    @property
    def worst(self) -> Attempt:
        return _worst(self.open)


def standings(datasets: Sequence[Dataset]) -> list[Standing]:
    """Worst first."""
    return sorted(map(standing, datasets), key=lambda each: STATES.index(each.state))


def standing(
    dataset: Dataset, ledger: Ledger | None = None, unsettled: Unsettled | None = None
) -> Standing:
    """Whoever has read the ledger or listed raw passes it, so that it is done once."""
    found, fault = Standing(dataset.name, "broken"), fault_in_inputs(dataset, RunContext())
    try:
        lake = Lake(dataset, ledger)
        found = _standing(dataset, lake.ledger, unsettled or Unsettled(dataset, lake.ledger))
        if found.newest and not fault:  # What stops every run, even one with nothing to gate.
            lake.require_in_step()
            lake.require_same_key()
    except DqError as error:
        fault = fault or str(error)
    return _broken(found, fault) if fault else found


def fault_in_inputs(dataset: Dataset, context: RunContext) -> str:
    """What is wrong with its rules or references. A context reads again only what has changed."""
    try:
        context.ruleset(dataset)
        context.references.available(dataset)
    except DqError as error:
        return str(error)
    return ""


def holds_until(dataset: Dataset, ledger: Ledger, now: datetime) -> datetime:
    """The next moment at which a partition may become missing or stuck, or the feed silent."""
    unfinished = (last for *_, last in ledger.last_seen().values() if last.state != "done")
    moments = [now + DAY, *(attempt.started + dataset.stuck_after for attempt in unfinished)]
    if has_deadlines(dataset):
        days = (now.date() + DAY - back * DAY for back in range(MOST_MISSING))
        expected = (at for day in days for at in reversed(dataset.expected_on(day)))
        deadlines = filter(None, map(dataset.deadline_of, expected))
        moments += takewhile(lambda deadline: deadline >= now, deadlines)
    if every := dataset.ready.every:
        last_came = silent_since(dataset, now + DAY, ledger, Unsettled(dataset, ledger))
        moments += [last_came + every] if last_came else []
    return min(moment for moment in moments if moment >= now)


def _broken(found: Standing, fault: str) -> Standing:
    """The dates that were open still are."""
    named = re.search("`(dq (rebuild|reprocess) [^`]+)`", fault)
    command = named[1] if named else wording.command("run", found.dataset)
    since = found.since if found.open else None
    return replace(found, state="broken", since=since, detail=fault, command=command)


def _standing(dataset: Dataset, whole: Ledger, unsettled: Unsettled) -> Standing:
    """Of the settled dates, only the last that has something published is read."""
    name, now = dataset.name, datetime.now(UTC)
    last = next((at for at, each in whole.backwards() if each[-1].outcome == "published"), None)
    ledger = counting(dataset, whole, *sorted({*unsettled.dates, last.date}) if last else ())
    counts = awaiting(dataset, unsettled.raw, whole)
    done = {at: [a for a in ledger[at] if a.state == "done"] for at in ledger if counts(at)}
    latest = {partition: attempts[-1] for partition, attempts in done.items() if attempts}
    published = [attempt for attempt in latest.values() if attempt.outcome == "published"]
    newest = max((attempt.partition for attempt in published), default=None)
    latest |= {late.partition: late for late in overdue(dataset, now, whole, unsettled)}
    in_order = [latest[at] for at in sorted(latest)]
    if troubled := [attempt for attempt in in_order if attempt.outcome in TROUBLE]:
        worst = _worst(troubled)
        since = min(_began(dataset, each, ledger.get(each.partition, [])) for each in troubled)
        detail, command = _listed(troubled), _command(worst)
        return Standing(name, str(worst.outcome), since, detail, command, troubled, newest)
    if silent := silent_since(dataset, now, whole, unsettled):
        detail = f"no file has come since {silent.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        return Standing(name, "missing", silent, detail, wording.command("run", name), (), newest)
    if waiting := [attempt for attempt in in_order if attempt.outcome == "not_ready"]:
        first, since = waiting[0], min(_began_waiting(done[a.partition]) for a in waiting)
        detail = _listed(waiting)
        if first.causes and not wording.awaited(first):
            detail += f": {first.causes[0].message}"
        return Standing(name, "waiting", since, detail, _command(first), (), newest)
    if newest:
        up_to = f"up to {newest}"
        return Standing(name, "published", latest[newest].finished, up_to, "", (), newest)
    if in_order:
        final, detail = in_order[-1], f"{_listed(in_order)}; no date is published"
        state = "retracted" if any(a.outcome == "retracted" for a in in_order) else "waiting"
        return Standing(name, state, final.finished, detail, _command(final))
    return Standing(name, "never run", None, "no date is published", wording.command("run", name))


def _worst(attempts: Sequence[Attempt]) -> Attempt:
    """The newest of those with the worst outcome."""
    outcomes = {attempt.outcome for attempt in attempts}
    state = next((state for state in TROUBLE if state in outcomes), None)
    return next((each for each in reversed(attempts) if each.outcome == state), attempts[-1])


def _command(attempt: Attempt) -> str:
    if attempt.outcome == "error":  # A run takes up every such date.
        return wording.command("run", attempt.dataset)
    return wording.next_steps(attempt)[0][1]


def _began(dataset: Dataset, latest: Attempt, attempts: Sequence[Attempt]) -> datetime:
    """When the date came to need a person, whatever has gone wrong with it since."""
    unsettled = takewhile(lambda a: a.state != "done" or a.outcome not in SETTLED, attempts[::-1])
    troubled = [latest, *(each for each in unsettled if each.outcome != "not_ready")]
    is_late = any(attempt.outcome == "missing" for attempt in troubled)
    deadline = dataset.deadline_of(latest.partition) if is_late else None
    return min(filter(None, [deadline, *(attempt.started for attempt in troubled)]))


def _began_waiting(attempts: Sequence[Attempt]) -> datetime:
    return min(a.started for a in takewhile(lambda a: a.outcome == "not_ready", attempts[::-1]))


def _named(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Where only a few can be named: the oldest, the worst, and then the newest. Oldest first."""
    if len(attempts) <= MOST_NAMED:
        return list(attempts)
    wanted = [attempts[0], _worst(attempts), *attempts[: -MOST_NAMED - 1 : -1]]
    chosen = list({each.partition: each for each in wanted}.values())[:MOST_NAMED]
    return sorted(chosen, key=lambda each: each.partition)


def _listed(attempts: Sequence[Attempt]) -> str:
    more = len(attempts) - len(named := _named(attempts))
    return ", ".join(map(about, named)) + (f" and {more:,} more" if more else "")


def about(attempt: Attempt) -> str:
    waits = f" (it waits for {other})" if (other := wording.awaited(attempt)) else ""
    return f"{attempt.partition} {wording.spoken(attempt.outcome)}{waits}"
