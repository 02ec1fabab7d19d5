"""An evaluation, as the ledger keeps it."""

from collections.abc import Collection

from dq.engine import Evaluation, RuleResult
from dq.errors import ConfigError, did_you_mean
from dq.pipeline.work import Work
from dq.records import Attempt, ColumnScore, RuleRecord


def record(evaluation: Evaluation, work: Work) -> None:
    note_findings(evaluation, work.attempt)
    scores = work.attempt.column_scores
    spelling = {name.casefold(): name for name in (*work.shape.types, *scores)}
    for given, wanted in work.dataset.column_scores.items():
        if (name := spelling.get(given.casefold())) is None:
            place = work.dataset.place_of("column_scores", given)
            hint = did_you_mean(given, spelling.values()) or "remove its target"
            raise ConfigError(f'{place}: the data has no column "{given}"; {hint}')
        scores.setdefault(name, ColumnScore(score=1.0)).target = wanted.target


def note_findings(evaluation: Evaluation, attempt: Attempt) -> None:
    waived = {waiver.target for waiver in attempt.waivers}
    attempt.rules = [rule_record(result, waived) for result in evaluation.rules]
    attempt.metrics = dict(evaluation.series)
    attempt.distributions = dict(evaluation.distributions)
    attempt.observations = list(evaluation.observations)
    attempt.column_scores = {n: ColumnScore(score=s) for n, s in evaluation.column_scores.items()}


def rule_record(result: RuleResult, waived: Collection[str]) -> RuleRecord:
    rule = result.rule
    return RuleRecord(
        rule=rule.text,
        result=result.status,
        on_fail=rule.on_fail,
        labels=dict(rule.labels),
        message=result.safe_message or "",
        passed=result.passed,
        failed=result.failed,
        skipped=result.skipped,
        scored=rule.scored,
        warming_up=result.warming_up,
        waived=rule.text in waived,
    )
