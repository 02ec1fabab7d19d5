"""Alerts about a run that died."""

from collections.abc import Iterator

from prefect import Flow
from prefect.client.schemas.objects import FlowRun, State

from dq import notify
from dq.config import load
from dq.config.subject import Subject
from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause
from dq.flows.links import run_url
from dq.lake.ledger.attempts import Ledger, last_done
from dq.notify import audits


def report_crash(flow: Flow | None, flow_run: FlowRun, state: State) -> None:
    """A hook, called by the dying run itself or, after `kill -9`, by the process serving it."""
    cause, given = f"the run crashed: {state.message}", flow_run.parameters
    if "interrupt signal" in cause:  # Whoever pressed Ctrl-C knows.
        return
    if not report_cut_short(flow_run, cause) and "dataset" in given:
        path = given.get("config", "dq.yaml")
        notify.report_failure(path, given["dataset"], cause, run_url(flow_run.id))


def report_cut_short(run: FlowRun, cause: str) -> bool:
    """Alert on the dates that the run left unfinished, and say whether there were any."""
    url, given = run_url(run.id), run.parameters
    try:
        project = load(given.get("config", "dq.yaml"))
        if "dataset" in given:
            dataset = project.dataset(given["dataset"])
            if found := list(_cut_short(dataset, url, cause)):
                notify.deliver(dataset, found)
            return bool(found)
        audit = project.audit(given.get("name", ""))  # A run of neither kind ends here.
        assert run.expected_start_time
        partition = Partition.of(audit.date_at(run.expected_start_time))
        unbegun = Attempt.starting(audit.name, partition, run_url=url)
        audits.announce(audit, next(_cut_short(audit, url, cause), _failed(unbegun, cause)))
    except DqError:
        return False
    return True


def _cut_short(subject: Subject, url: str | None, cause: str) -> Iterator[Attempt]:
    """What the run had claimed, as an error. The watchdog later sees nothing new in it."""
    for attempts in Ledger(subject).by_partition().values():
        if attempts[-1].state in ("claimed", "prepared") and attempts[-1].run_url == url:
            published = last_done(attempts, "published")
            yield _failed(attempts[-1], cause).but(still_published=published and published.number)


def _failed(attempt: Attempt, cause: str) -> Attempt:
    return attempt.but(outcome="error", causes=[Cause(kind="error", message=cause)])
