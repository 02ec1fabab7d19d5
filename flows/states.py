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

NAMES = {  # Worst first: a run of many dates takes the name of its worst.
    "error": "Error",
    "blocked": "Blocked",
    "missing": "Missing",
    "not_ready": "Waiting",  # Prefect has a meaning of its own for NotReady.
    "published": "Published",
}


class NotPublished(DqError):
    """What calling a flow raises when a date is blocked, missing or in error."""

    def __init__(self, message: str, attempts: Sequence[Attempt] = ()) -> None:
        super().__init__(message)
        self.attempts = list(attempts)


def state_of(attempts: Sequence[Attempt]) -> State:
    if not attempts:
        return Completed(name="UpToDate", message="No date is new or changed.", data=[])
    outcomes = {attempt.outcome for attempt in attempts}
    worst = next(outcome for outcome in NAMES if outcome in outcomes)
    message = wording.tally(attempts) if len(attempts) > 1 else verdict(attempts[0])
    if worst in ("published", "not_ready"):
        return Completed(name=NAMES[worst], message=message, data=list(attempts))
    return Failed(name=NAMES[worst], message=message, data=NotPublished(message, attempts))


def verdict(attempt: Attempt) -> str:
    why = "; ".join(wording.causes(attempt)) or wording.row_counts(attempt)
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


logging.getLogger("prefect.flow_runs").addFilter(_is_worth_logging)
