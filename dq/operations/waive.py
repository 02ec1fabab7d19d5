"""Grants and revokes waivers."""

from collections.abc import Sequence
from datetime import UTC, datetime

from dq.config import Dataset
from dq.core.errors import BadRequest, ConfigError, DqError, did_you_mean
from dq.core.partition import Partition
from dq.core.records import Attempt, Waiver
from dq.lake.ledger import waivers
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.counted import first_partition
from dq.lake.ledger.waivers import LIMITS
from dq.pipeline import RunContext
from dq.pipeline.choice import counted
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.raw.learning import learn_date
from dq.rules import rulesets


def grant(
    dataset: Dataset,
    partition: Partition,
    target: str,
    by: str,
    reason: str,
    publish_rows: bool = False,
) -> Waiver:
    """For the files that the date has now. `target` is a rule's text or one of LIMITS."""
    ledger = Ledger(dataset)
    if not (files := learn_date(dataset, partition, ledger)):
        _require_begun(dataset, ledger, partition)
    now = datetime.now(UTC)
    waiver = Waiver(
        target=target, by=by, reason=reason, at=now, publish_rows=publish_rows, files=files
    )
    ledger.take_format(partition)
    waivers.journal(dataset).add(partition, waiver)
    return waiver


def _require_begun(dataset: Dataset, ledger: Ledger, partition: Partition) -> None:
    """No files will come for an earlier date, so it is mistyped."""
    first = first_partition(dataset, ledger)
    if (not first or partition < first) and not dataset.ready.since:
        first = first_partition(dataset, ledger, files_by_partition(dataset, ledger=ledger))
    if first and partition.date < first.date:
        raise BadRequest(
            f"{dataset.name} has no files for {partition}, and begins on {first}; check the date"
        )


def revoke(
    dataset: Dataset, partitions: Sequence[Partition], given: str | None, by: str, reason: str
) -> list[str]:
    """The waivers of one rule or limit, or all of the partitions'. Returns their targets."""
    journal = waivers.journal(dataset)
    found = {
        (at, w.target): None for at in partitions for w in waivers.standing(journal.entries(at))
    }
    if given:
        wanted = given if any(given == t for _, t in found) else target_of(dataset, given)
        found = {(at, target): None for at, target in found if target == wanted}
    if not found:
        about = partitions[0].whole if partitions[1:] else partitions[0]
        hint = f"see `dq explain {dataset.name} --date {about.argument}`"
        raise ConfigError(f"{dataset.name} {about} has no such waiver; {hint}")
    Ledger(dataset).take_format()
    for at, target in found:
        ending = Waiver(target=target, by=by, reason=reason, at=datetime.now(UTC), revokes=True)
        journal.add(at, ending)
    return list(dict.fromkeys(target for _, target in found))


def blocking(attempt: Attempt) -> list[str]:
    """The rules and limits that would each need a waiver."""
    rules = [
        rule.rule
        for rule in counted(attempt.rules)
        if rule.result == "ERROR" or (rule.result == "FAIL" and rule.on_fail == "block")
    ]
    return list(dict.fromkeys([*rules, *(c.kind for c in attempt.causes if c.kind in LIMITS)]))


def target_of(dataset: Dataset, given: str) -> str:
    """A limit's name, or a rule by its text, number, name or a part that only it has."""
    if given in LIMITS:
        return given
    rules = RunContext().ruleset(dataset).rules
    wanted = _normalised(given)
    exact = [
        rule.text
        for number, rule in enumerate(rules, 1)
        if wanted in (rule.text, rule.name, str(number), f"Rule_{number}")
    ]
    found = list(dict.fromkeys(exact or [r.text for r in rules if given.lower() in r.text.lower()]))
    if len(found) == 1:
        return found[0]
    if found:
        raise ConfigError(f"{given!r} fits several rules; say which:\n  " + "\n  ".join(found[:20]))
    hint = did_you_mean(given, [*LIMITS, *(rule.text for rule in rules)])
    limits = f"give a rule's text or number, or one of {', '.join(LIMITS)}"
    raise ConfigError(f"{dataset.name} has no rule or limit {given!r}; {hint or limits}")


def _normalised(text: str) -> str:
    try:
        return rulesets.parse(f"Rules = [ {text} ]").rules[0].text
    except DqError:
        return text
