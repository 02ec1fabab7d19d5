"""Events in the shape that AWS Glue Data Quality sends to EventBridge, with dq's fields added."""

import os
import uuid
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from dq.core.records import Attempt
from dq.notify.changes import News, broken_rules
from dq.notify.wording import Message

Event = dict[str, Any]

EVALUATION = "Data Quality Evaluation Results Available"
NOTICE = "Data Quality Gate Notice"  # Not one evaluation: a summary, a failed run, a test.
MOST_LISTED = 50  # EventBridge refuses large events.


def identity(attempt: Attempt) -> uuid.UUID:
    """The same for every delivery of an attempt, so that a receiver can drop repeats."""
    parts = (attempt.dataset, attempt.partition, attempt.number, attempt.outcome, attempt.started)
    return uuid.uuid5(uuid.NAMESPACE_URL, "/".join(map(str, parts)))


def rule_counts(attempts: Sequence[Attempt]) -> dict[str, int]:
    results = Counter(rule.result for attempt in attempts for rule in attempt.rules)
    return {
        "numRulesSucceeded": results["PASS"],
        "numRulesFailed": results["FAIL"] + results["ERROR"],
        "numRulesSkipped": 0,
    }


def _glue_fields(dataset: str, key: uuid.UUID, attempts: Sequence[Attempt]) -> Event:
    counts = rule_counts(attempts)
    rules = sum(counts.values())
    clean = not counts["numRulesFailed"] and all(a.is_fine for a in attempts)
    return {
        "resultId": f"dqresult-{key.hex}",
        "rulesetNames": [dataset],
        "state": "SUCCEEDED" if clean else "FAILED",
        "score": counts["numRulesSucceeded"] / rules if rules else 0.0,
        **counts,
        "context": {
            "contextType": "GLUE_JOB",
            "jobId": f"jr_{key.hex}",
            "jobName": dataset,
            "evaluationContext": "gate",
        },
        "dataset": dataset,
    }


def detail(attempt: Attempt) -> Event:
    """Picks fields by name: an attempt's metrics can reveal cell values."""
    fields = {"partition", "outcome", "trigger", "rows", "causes"}
    fields |= {"added", "replaced", "deleted", "withdrawn"}
    return {
        **_glue_fields(attempt.dataset, identity(attempt), [attempt]),
        **attempt.model_dump(mode="json", include=fields),
        "attempt": attempt.number,
        "gateScore": attempt.score,
        "failedRules": [
            {"rule": rule.rule, "onFail": rule.on_fail, "labels": rule.labels, "rows": rule.failed}
            for rule in broken_rules(attempt)[:MOST_LISTED]
        ],
        "curatedChanged": attempt.curated_changed,
        "curatedVersion": attempt.curated_version,
        "runUrl": attempt.run_url,
    }


def _envelope(
    kind: str, key: uuid.UUID, at: datetime, fields: Event, told: Message | None
) -> Event:
    words = {"kind": told.kind, "title": told.title, "message": told.body} if told else {}
    return {
        "version": "0",
        "id": str(key),
        "detail-type": kind,
        "source": "aws.glue-dataquality",
        "account": "",
        "time": at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "region": os.environ.get("AWS_REGION", ""),
        "resources": [],
        "detail": {**fields, "alert": told is not None, "kind": "event", **words},
    }


def evaluation(attempt: Attempt, alert: Message | None = None) -> Event:
    at = attempt.finished or attempt.started
    return _envelope(EVALUATION, identity(attempt), at, detail(attempt), alert)


def summary(changes: Sequence[News], batch: Sequence[Attempt], alert: Message) -> Event:
    key = uuid.uuid5(identity(batch[-1]), "summary")
    fields = {
        **_glue_fields(batch[-1].dataset, key, batch),
        "outcomes": dict(Counter(attempt.outcome for attempt in batch)),
        "dates": {str(c.attempt.partition): c.attempt.outcome for c in changes[:1000]},
        "curatedChanged": any(attempt.curated_changed for attempt in batch),
        "runUrl": batch[-1].run_url,
    }
    return _envelope(NOTICE, key, datetime.now(UTC), fields, alert)


def notice(
    dataset: str, alert: Message, run_url: str | None = None, outcome: str = "error"
) -> Event:
    """About a dataset as a whole."""
    key = uuid.uuid4()
    fields = {**_glue_fields(dataset, key, []), "curatedChanged": False, "runUrl": run_url}
    if not alert.good_news:
        fields |= {"state": "FAILED", "outcome": outcome}
    return _envelope(NOTICE, key, datetime.now(UTC), fields, alert)
