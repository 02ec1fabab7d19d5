"""Where each date stands, from the ledger."""

from datetime import date
from typing import Any

from dq.config import Dataset
from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger, last_done
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.counted import counting
from dq.pipeline import RunContext
from dq.pipeline.raw.delivery import lost_files
from dq.pipeline.raw.discovery import files_by_partition
from dq.storage import FileInfo

SUMMARISED = {"dataset", "partition", "score", "rows", "causes", "notes", "finished", "run_url"}
EFFECTS = ("added", "replaced", "deleted", "withdrawn")
OF_CURATED = {"curated_changed", "curated_version", "still_published"}


def outcome_of(attempt: Attempt) -> str:
    if attempt.state == "done":
        return str(attempt.outcome)
    return "abandoned" if attempt.state == "abandoned" else "unfinished"


def summary(attempt: Attempt) -> dict[str, Any]:
    """An attempt as `--json` prints it. It holds no cell value."""
    shown = attempt.model_dump(mode="json", include={*SUMMARISED, *EFFECTS, *OF_CURATED})
    missed = {name: c.model_dump() for name, c in attempt.column_scores.items() if c.missed}
    return {
        **shown,
        "attempt": attempt.number,
        "outcome": outcome_of(attempt),
        "failed_rules": [r.rule for r in attempt.rules if r.result != "PASS" and not r.warming_up],
        "warming_up": [rule.rule for rule in attempt.rules if rule.warming_up],
        "missed_column_scores": missed,
    }


def status(dataset: Dataset, first: date | None, last: date | None) -> list[dict[str, Any]]:
    """Each date's latest attempt, with its published one inside."""
    rules, contents = _current_rules(dataset), Contents(dataset)
    dates, raw = [], _raw(dataset, first, last, ledger := Ledger(dataset))
    for partition, attempts in counting(dataset, ledger).items():
        if partition.is_within(first, last):
            published = last_done(attempts, "published")
            judged = published or last_done(attempts, "blocked")
            older = bool(judged and rules is not None and judged.rules and _rules(judged) != rules)
            files = raw.get(partition) if raw else None
            expired = 0 if raw is None else _expired(dataset, files, published, contents)
            standing = published and summary(published)
            extra = {"older_rules": older, "expired_files": expired}
            dates.append({**summary(attempts[-1]), "published": standing, **extra})
    return dates


def reference_fault(dataset: Dataset) -> DqError | None:
    """What will stop the next date, however the earlier ones ended."""
    try:
        RunContext().references.available(dataset)
    except DqError as error:
        return error
    return None


def _raw(
    dataset: Dataset, first: date | None, last: date | None, ledger: Ledger
) -> dict[Partition, list[FileInfo]] | None:
    try:
        return files_by_partition(dataset, first, last, ledger)
    except DqError:  # Status still works for one who may not read raw.
        return None


def _expired(
    dataset: Dataset, files: list[FileInfo] | None, published: Attempt | None, contents: Contents
) -> int:
    if not files:
        return len(published.files) if published else 0
    return len(lost_files(dataset, files, published, contents))


def _rules(attempt: Attempt) -> set[tuple[str, str]]:
    return {(rule.rule, rule.on_fail) for rule in attempt.rules}


def _current_rules(dataset: Dataset) -> set[tuple[str, str]] | None:
    """Comments and order do not count. Status still works while the rules are broken."""
    try:
        return {(rule.text, rule.on_fail) for rule in RunContext().ruleset(dataset).rules}
    except DqError:
        return None
