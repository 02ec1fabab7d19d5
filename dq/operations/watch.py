"""One round of the watchdog: where everything stands, and the alerts that no run can send."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from dq import notify
from dq.config import Dataset, Project
from dq.config.audit import Audit
from dq.core.errors import DqError
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.counted import counting
from dq.notify import Delivery, audits, wording
from dq.operations.standing import Standing, standing
from dq.pipeline import overdue
from dq.pipeline.raw.deadlines import silent_since
from dq.pipeline.raw.unsettled import Unsettled

AUDIT = "audit "  # Before an audit's name, which a dataset may share.
AUDIT_STUCK_AFTER = timedelta(hours=2)
MOST_LATEST = 100


@dataclass(frozen=True)
class Round:
    standing: Standing
    deliveries: Sequence[Delivery] = ()
    overdue: Sequence[Attempt] = ()
    latest: Sequence[Attempt] = ()


def watch(project: Project, name: str | None = None, run_url: str | None = None) -> Iterator[Round]:
    """A dataset that cannot be read is reported, and the others are still watched."""
    for dataset in project.chosen(name):
        try:
            yield _watch_dataset(dataset, run_url)
        except DqError as error:
            made = notify.report_failure(project.path, dataset.name, error, run_url, only_once=True)
            again = wording.command("run", dataset.name)
            yield Round(Standing(dataset.name, "broken", None, str(error), again), made)
    for audit in [] if name else project.audits.values():
        found = audit_standing(audit)
        stuck = [attempt for attempt in found.open if attempt.state != "done"]
        made = [d for attempt in stuck for d in audits.announce(audit, attempt, news_only=True)]
        yield Round(found, made, stuck)


def _watch_dataset(dataset: Dataset, run_url: str | None) -> Round:
    dataset.project.require_routes(dataset.name)
    now, ledger = datetime.now(UTC), Ledger(dataset)
    found = Unsettled(dataset, ledger)
    late = [a.but(run_url=a.run_url or run_url) for a in overdue(dataset, now, ledger, found)]
    now_stands, latest = standing(dataset, ledger, found), _latest(dataset, ledger)
    made = notify.watch(dataset, late, now, ledger, silent_since(dataset, now, ledger, found))
    return Round(now_stands, made, late, latest)


def _latest(dataset: Dataset, ledger: Ledger) -> list[Attempt]:
    """The last attempts of the partitions that were decided last. Older dates are not read."""
    ended = [(each.finished, day) for day, each in ledger.summaries().items() if each.finished]
    found: list[Attempt] = []
    for finished, day in sorted(ended, reverse=True):
        if len(found) == MOST_LATEST and finished < found[0].started:
            break
        found += [
            last for *_, last in counting(dataset, ledger, day).values() if last.state == "done"
        ]
        found = sorted(found, key=lambda attempt: attempt.started)[-MOST_LATEST:]
    return found


def audit_name(audit: Audit) -> str:
    return AUDIT + audit.name


def audit_standing(audit: Audit) -> Standing:
    """By its last attempt, since each audit of a table replaces the one before."""
    name, again = audit_name(audit), wording.command("audit", audit.name)
    try:
        attempts = [attempt for each in Ledger(audit).by_partition().values() for attempt in each]
    except DqError as error:
        return Standing(name, "broken", None, str(error), again)
    judged = filter(None, map(_judged, sorted(attempts, key=lambda a: a.started, reverse=True)))
    if not (last := next(judged, None)):
        return Standing(name, "never run", None, "it has no result yet", again)
    state = str(last.outcome)
    since = [last, *takewhile(lambda a: a.outcome == last.outcome, judged)][-1].started
    if state == "published":
        return Standing(name, state, since, f"on {last.partition}")
    detail = "; ".join([str(last.partition), *wording.first_few(wording.causes(last))])
    return Standing(name, state, since, detail, f"{again} --date {last.partition}", [last])


def _judged(attempt: Attempt) -> Attempt | None:
    """Nothing, while it may still be running."""
    if attempt.state == "done":
        return attempt
    if datetime.now(UTC) - attempt.started < AUDIT_STUCK_AFTER:
        return None
    began = f"attempt {attempt.number} began at {attempt.started:%Y-%m-%d %H:%M} UTC"
    return attempt.blocked_by("error", f"{began} and never finished").but(outcome="error")
