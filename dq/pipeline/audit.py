"""Judges a table at rest. Only the audit's own ledger is written."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime

from dq import engine, gate, storage
from dq.dqdl import Ruleset, parse
from dq.errors import ConfigError, DataFault, DqError
from dq.history import store as history
from dq.history.audited import Audited, Partitions
from dq.ingest import open_data
from dq.ingest.options import ReadOptions
from dq.lake.ledger import Ledger
from dq.pipeline import inputs
from dq.pipeline.failure import FAILURES, undecided
from dq.pipeline.findings import note_findings
from dq.records import Attempt, Cause, Waiver
from dq.source import Source, settled


@dataclass(frozen=True)
class Acceptance:
    """A person's word that what fails is a real change, to be let into the history."""

    by: str
    reason: str


def audit_table(
    audit: Audited, day: date, accepted: Acceptance | None = None, run_url: str | None = None
) -> Attempt:
    """A failure of any kind is an outcome. In the record, `published` means passed."""
    attempt = unrecorded(audit.name, day)
    ledger = None
    try:
        audit.project.require_routes(audit.name)
        ledger = Ledger(audit)
        attempt = ledger.claim(day, "run", run_url)
        _judge(audit, ledger, attempt, accepted)
        ledger.save(attempt)
    except FAILURES as error:
        undecided(attempt, error)
        if ledger and attempt.number:
            with suppress(DqError):
                ledger.save(attempt)
    return attempt


def audit_once(table: str, rules: str, partitions: Partitions, day: date) -> Attempt:
    """Outside a project: nothing is recorded, so rules that need history stay warming up."""
    try:
        ruleset = parse(storage.at(rules).read(rules).decode("utf-8-sig"), rules)
    except UnicodeDecodeError:
        raise ConfigError(f"{rules}: not UTF-8 text; save it as UTF-8") from None
    attempt = unrecorded(table, day)
    source = open_data(table, partitions=partitions)
    judge(attempt, source, ruleset, engine.Options(day=day, gate=True))
    return attempt


def unrecorded(name: str, day: date) -> Attempt:
    return Attempt(dataset=name, partition=day, number=0, started=datetime.now(UTC))


def _judge(audit: Audited, ledger: Ledger, attempt: Attempt, accepted: Acceptance | None) -> None:
    day, clock = attempt.partition, datetime.now(UTC)
    ruleset = inputs.ruleset_of(audit)
    earlier = ledger.published(before=day)
    options = engine.Options(
        references=inputs.references_of(audit),
        now=audit.clock_for(day) if audit.follows_the_date else clock,
        timezone=audit.timezone,
        history=history.before(audit, ledger, day),
        day=day,
        distributions=earlier[max(earlier)].distributions if earlier else {},
        gate=True,
        folder=audit.project.folder,
    )
    table = inputs.located(audit.project, audit.project.audits[audit.name].table)
    reading = ReadOptions(timezone=audit.timezone)
    source = open_data(table, reading, audit.partitions_on(day), audit.project)
    judge(attempt, source, ruleset, options, accepted)


def judge(
    attempt: Attempt,
    source: Source,
    ruleset: Ruleset,
    options: engine.Options,
    accepted: Acceptance | None = None,
) -> None:
    """It passes if there are rows and every rule passes, except those that warn or warm up."""
    attempt.ruleset = ruleset.text
    try:
        evaluation = settled(source, lambda wider: engine.run(wider, ruleset, options))
    except DataFault as fault:
        attempt.causes = [Cause(kind="bad_file", message=str(fault))]
    else:
        note_findings(evaluation, attempt)
        attempt.rows.read = evaluation.rows
        if accepted:
            _waive_failures(attempt, accepted)
        attempt.score, attempt.causes = gate.score(attempt.rules), list(_causes(attempt))
    attempt.state, attempt.finished = "done", datetime.now(UTC)
    attempt.outcome = "blocked" if attempt.causes else "published"


def _waive_failures(attempt: Attempt, accepted: Acceptance) -> None:
    for rule in gate.counted(attempt.rules):
        if rule.result == "FAIL":
            rule.waived = True
            waiver = Waiver(target=rule.rule, at=datetime.now(UTC), **vars(accepted))
            attempt.waivers.append(waiver)


def _causes(attempt: Attempt) -> Iterator[Cause]:
    if not attempt.rows.read:
        yield Cause(kind="no_rows", message="the table has no rows under this filter")
        return
    for rule in gate.counted(attempt.rules):
        if rule.result != "PASS":
            # The rule is part of the kind, so that a second failing rule is news.
            kind = "rule_error" if rule.result == "ERROR" else "failed_rule"
            yield Cause(kind=f"{kind}:{rule.rule}", message=f"{rule.rule}: {rule.message}")
