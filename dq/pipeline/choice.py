"""The Choice: whether a date is published. A pure function of what the attempt found."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dq.config.dataset import Limits
from dq.core.records import Attempt, Cause, Rows, RuleRecord

NAMED_RULES = 5
SKIPPED = "skipped"  # The kind of a cause that needs nobody: a file is a copy, or is empty.
ALLOWS_A_SHARE = re.compile(r"with threshold|^(Completeness|Unique|Referential|DatasetMatch)")


@dataclass(frozen=True)
class Facts:
    attempt: Attempt
    curated_rows: int = 0  # That the date has in curated now, and its deletes that win.
    withdrawn: int = 0  # Of those.
    discarded: int = 0  # Quarantined on purpose, and so not held against the date.
    critical_columns: frozenset[str] = frozenset()
    has_deletes: bool = False  # Among `curated_rows`.
    may_be_new: bool = False  # A file under a known name, in a folder with no date.


@dataclass(frozen=True)
class Deletion:
    rows: int  # That the date would delete from curated.
    curated_rows: int
    unknown_keys: int  # A snapshot's failed records whose key cannot be read.


def counted(rules: Sequence[RuleRecord]) -> list[RuleRecord]:
    return [r for r in rules if r.on_fail != "warn" and not r.warming_up and not r.waived]


def score(rules: Sequence[RuleRecord]) -> float:
    """The share of the scored rules that passed; 1 if there are none."""
    scored = [rule for rule in counted(rules) if rule.scored]
    return sum(rule.result == "PASS" for rule in scored) / len(scored) if scored else 1.0


def choose(facts: Facts, limits: Limits) -> list[Cause]:
    """Every reason to block the date. With none, it is published."""
    attempt = facts.attempt
    if attempt.rows.read == facts.discarded:
        return [Cause(kind="no_rows", message="the files hold no rows")]
    found = [*_of_rules(attempt.rules), *_of_score(attempt.rules, limits), *_of_rows(facts, limits)]
    return _unless_waived(found, attempt)


def choose_deletion(attempt: Attempt, deletion: Deletion, limits: Limits) -> list[Cause]:
    """The reasons that only the plan of the MERGE can show."""
    gone, had, found = deletion.rows, deletion.curated_rows, []
    share = f"it would delete {gone:,} of curated's {had:,} rows"
    waiver = _waiver_of_deletes(attempt)
    if gone / had > limits.max_deleted:
        found.append(
            f"{share}, over max_deleted {limits.max_deleted:g}; if that is right, use {waiver}"
        )
    elif deletion.unknown_keys:
        found.append(
            f"{share}, which may be among its {deletion.unknown_keys:,} record(s) whose key cannot "
            f"be read; repair or discard those, or delete the rows all the same with {waiver}"
        )
    return _unless_waived([("max_deleted", message) for message in found], attempt)


def choose_empty_snapshot(attempt: Attempt) -> list[Cause]:
    """Most rules fail with no rows, so once that is waived only the critical ones count."""
    if any(waiver.target == "max_deleted" for waiver in attempt.waivers):
        critical = [rule for rule in attempt.rules if rule.on_fail == "block"]
        return [*attempt.causes, *_unless_waived(list(_of_rules(critical)), attempt)]
    message = f"the files hold no rows; if the table is empty, use {_waiver_of_deletes(attempt)}"
    return [Cause(kind="no_rows", message=message)]


def _waiver_of_deletes(attempt: Attempt) -> str:
    about = f"{attempt.dataset} {attempt.partition.argument}"
    return f"`dq waive {about} --limit max_deleted --reason WHY`"


def choose_withdrawal(attempt: Attempt, gone: int, had: int, limits: Limits) -> list[Cause]:
    fix = "its files have changed, so waive that limit if they are right"
    return _unless_waived(list(_of_withdrawal(gone, had, limits, fix)), attempt)


def _unless_waived(found: Sequence[tuple[str, str]], attempt: Attempt) -> list[Cause]:
    waived = {waiver.target for waiver in attempt.waivers}
    return [Cause(kind=kind, message=message) for kind, message in found if kind not in waived]


def choose_at_rest(record: Attempt) -> list[Cause]:
    """A table passes if it has rows and every rule passes, except those that warn or warm up."""
    if not record.rows.read:
        return [Cause(kind="no_rows", message="the table has no rows under this filter")]
    # The rule is part of the kind, so that a second failing rule is news.
    kinds = {"ERROR": "rule_error", "FAIL": "failed_rule"}
    broken = (rule for rule in counted(record.rules) if rule.result != "PASS")
    return [
        Cause(kind=f"{kinds[r.result]}:{r.rule}", message=f"{r.rule}: {r.message}") for r in broken
    ]


def as_blocked(record: Attempt, causes: Sequence[Cause]) -> Attempt:
    """Every row that did not fail is held."""
    if [cause.kind for cause in causes] == [SKIPPED]:
        unjudged = record.but(rules=[], score=None, metrics={}, column_scores={}, observations=[])
        return unjudged.but(outcome="skipped", causes=[]).noting(causes[0].message)
    read, erased, failed = record.rows.read, record.rows.erased, record.rows.quarantined
    rows = Rows(read=read, erased=erased, quarantined=failed, held=read - erased - failed)
    return record.but(outcome="blocked", causes=list(causes), rows=rows)


def _of_rules(rules: Sequence[RuleRecord]) -> Iterator[tuple[str, str]]:
    for rule in counted(rules):
        if rule.result == "ERROR":
            yield "rule_error", f"a rule could not run: {_described(rule)}"
        elif rule.result == "FAIL" and rule.on_fail == "block":
            yield "critical_rule", f"a critical rule failed: {_described(rule)}"


def _of_score(rules: Sequence[RuleRecord], limits: Limits) -> Iterator[tuple[str, str]]:
    if (value := score(rules)) >= limits.min_score:
        return
    # A critical rule, or one that could not run, is a cause of its own.
    failed = [r for r in counted(rules) if r.scored and r.result == "FAIL" and r.on_fail != "block"]
    message = f"the score {value:.3g} is under min_score {limits.min_score:g}"
    if failed:
        message += "; failed: " + "; ".join(_described(rule) for rule in failed[:NAMED_RULES])
    if len(failed) > NAMED_RULES:
        message += f"; and {len(failed) - NAMED_RULES} more"
    strict = [rule for rule in failed if 0 < rule.failed < rule.passed]
    if any(not ALLOWS_A_SHARE.search(rule.rule) for rule in strict):
        message += (
            ". The score counts rules, not rows, so one bad row fails a whole rule. To quarantine"
            " a few rows and publish the rest, allow a share, as in `ColumnValues ... with"
            " threshold > 0.99` or `Completeness ... > 0.99`"
        )
    yield "min_score", message


def _of_rows(facts: Facts, limits: Limits) -> Iterator[tuple[str, str]]:
    attempt = facts.attempt
    bad, rows = attempt.rows.quarantined - facts.discarded, attempt.rows.read - facts.discarded
    if (rows := rows - attempt.rows.erased) and bad / rows > limits.max_quarantined:
        share = f"{bad:,} of {rows:,} rows ({bad / rows:.1%}) failed"
        message = f"{share}, over max_quarantined {limits.max_quarantined:g}"
        if any(rule.waived and attempt.reasons.get(rule.rule) for rule in attempt.rules):
            message += (
                ". The rows that fail a waived rule are still quarantined. To publish them too,"
                " waive it with `publish_rows` in the form, or `--publish-rows`. To publish only"
                " the others, waive max_quarantined as well"
            )
        yield "max_quarantined", message
    if attempt.trigger != "reprocess":
        fix = "`dq reprocess` may withdraw them"
        if facts.may_be_new:
            fix = f"set `same_name: new` if this is another delivery, or else {fix}"
        what = "rows and deletes" if facts.has_deletes else "rows"
        yield from _of_withdrawal(
            facts.withdrawn, facts.curated_rows, limits, fix, what, attempt.partition.noun
        )
    for name, column in attempt.column_scores.items():
        if column.missed and name in facts.critical_columns:
            yield (
                "column_score",
                f'column "{name}" scores {column.score:.4g}, under {column.target}',
            )


def _of_withdrawal(
    gone: int, had: int, limits: Limits, fix: str, what: str = "rows", noun: str = "date"
) -> Iterator[tuple[str, str]]:
    if had and gone / had > limits.max_withdrawn:
        share = f"it would withdraw {gone:,} of the {noun}'s {had:,} published {what}"
        yield "max_withdrawn", f"{share}, over max_withdrawn {limits.max_withdrawn:g}; {fix}"


def _described(rule: RuleRecord) -> str:
    return f"{rule.rule} ({rule.message})" if rule.message else rule.rule
