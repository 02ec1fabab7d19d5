"""Final states, named for what happened."""

import logging
import traceback
from collections.abc import Sequence
from pathlib import Path

from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from dq.core.errors import DqError, Missing, NotReady, Stale
from dq.core.records import Attempt
from dq.notify import wording
from dq.operations.standing import TROUBLE

NAMES = {  # Worst first: a run of many dates takes the name of its worst.
    "error": "Error",
    "blocked": "Blocked",
    "missing": "Missing",
    "not_ready": "Waiting",  # Prefect has a meaning of its own for NotReady.
    "retracted": "Retracted",
    "published": "Published",
    "skipped": "Skipped",
}


class NotPublished(DqError):
    """What calling a flow raises when a date is blocked, missing or in error."""

    def __init__(self, message: str, attempts: Sequence[Attempt] = ()) -> None:
        super().__init__(message)
        self.attempts = list(attempts)


def state_of(attempts: Sequence[Attempt]) -> State:
    if not attempts:
        return Completed(name="UpToDate", message="No date is new or changed.", data=[])
    attempts = list({(each.dataset, each.partition): each for each in attempts}.values())  # Last.
    outcomes = {attempt.outcome for attempt in attempts}
    worst = next(outcome for outcome in NAMES if outcome in outcomes)
    message = verdict(attempts[0])
    if len(attempts) > 1:
        ids = [str(a.partition) for a in attempts if a.outcome == worst and not a.is_fine]
        named = f" ({wording.spoken(worst)}: {', '.join(wording.first_few(ids))})" if ids else ""
        message = wording.one_line(wording.tally(attempts) + named)
    if worst not in TROUBLE:
        return Completed(name=NAMES[worst], message=message, data=list(attempts))
    return Failed(name=NAMES[worst], message=message, data=NotPublished(message, attempts))


def with_open_dates(
    own: State, attempts: Sequence[Attempt], still_open: Sequence[Attempt]
) -> State:
    """A run that answers for the whole dataset is not green while a date needs a person."""
    if not still_open:
        return own
    every = [*still_open, *attempts]
    message = f"{open_dates(still_open)}. This run: {own.message}"
    return Failed(name=state_of(every).name, message=message, data=NotPublished(message, every))


def open_dates(attempts: Sequence[Attempt]) -> str:
    parts = []
    for outcome in NAMES:
        if dates := [attempt.partition for attempt in attempts if attempt.outcome == outcome]:
            parts.append(f"still {outcome.replace('error', 'in error')}: {wording.last_few(dates)}")
    return wording.one_line(f"{attempts[0].dataset} is {'; '.join(parts)}")


def verdict(attempt: Attempt) -> str:
    causes = "; ".join(
        attempt.notes[-1:] if attempt.outcome == "skipped" else wording.causes(attempt)
    )
    why = causes or wording.row_counts(attempt) or wording.curated(attempt)
    return wording.one_line(f"{wording.headline(attempt)}: {why}")


def error_state(error: BaseException) -> State:
    """Prefect stores a raised exception's text and causes, and a library's may quote a cell."""
    if isinstance(error, Stale):
        return Completed(name="Overtaken", message="Another attempt changed the lake; restarting.")
    if isinstance(error, NotReady):
        return Completed(name=NAMES["not_ready"], message=str(error))
    name = NAMES["missing" if isinstance(error, Missing) else "error"]
    raised = BrokenPipeError() if isinstance(error, BrokenPipeError) else DqError(safe_text(error))
    return Failed(name=name, message=safe_text(error), data=raised)


def safe_text(error: BaseException) -> str:
    if isinstance(error, DqError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"unexpected {type(error).__name__}{place}"


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A deployed run that ends failed is otherwise logged again, as a traceback in the engine."""
    explained = record.exc_info and isinstance(record.exc_info[1], DqError)
    return not (explained and str(record.msg).startswith("Engine execution exited"))


def _is_news(record: logging.LogRecord) -> bool:
    """A task that ends in one of our states is logged twice, first with an empty traceback."""
    repeats = tuple(f"Task run failed with state: {name}(" for name in NAMES.values())
    return not str(record.msg).startswith(repeats)


logging.getLogger("prefect.flow_runs").addFilter(_is_worth_logging)
logging.getLogger("prefect.task_runs").addFilter(_is_news)
