"""What a run found, also in the shape of Glue's GetDataQualityResult."""

import math
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from dq.core.shown_verdict import verdict
from dq.dqdl.ruleset import Rule
from dq.engine.first_failures import Place
from dq.engine.judged import Judged
from dq.rules.measure import shortened

Status = Literal["PASS", "FAIL", "ERROR"]
LONGEST_MESSAGE = 2048


@dataclass
class RuleResult:
    rule: Rule
    status: Status
    message: str = ""  # Glue's. May hold cell values.
    safe_message: str = ""  # Holds none.
    metrics: dict[str, float] = field(default_factory=dict)
    evaluated_rule: str = ""  # With dynamic operands worked out.
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    warming_up: bool = False
    has_rows: bool = False
    first_failures: list[Place] = field(default_factory=list, repr=False, compare=False)

    @property
    def verdict(self) -> str:
        return verdict(self.status, self.rule.on_fail, self.warming_up)

    def to_dict(self, name: str) -> dict[str, Any]:
        counts = {"Passed": self.passed, "Failed": self.failed, "Skipped": self.skipped}
        counts["Total"] = sum(counts.values())
        return _without_absent(
            Name=name,
            Description=self.rule.text,
            Result=self.status,
            EvaluationMessage=shortened(self.message, LONGEST_MESSAGE) or None,
            EvaluatedMetrics=_numbers(self.metrics),
            EvaluatedRule=self.evaluated_rule or self.rule.text,
            RuleMetrics={f"{kind}Count": count for kind, count in counts.items()},
            Labels=dict(self.rule.labels) or None,
        )


@dataclass
class AnalyzerResult:
    analyzer: Rule
    metrics: dict[str, float] = field(default_factory=dict)
    distributions: dict[str, dict[str, Any]] = field(default_factory=dict)
    message: str = ""  # Why it could not run. Holds no cell values.

    def to_dict(self, name: str) -> dict[str, Any]:
        return _without_absent(
            Name=name,
            Description=self.analyzer.text,
            EvaluationMessage=self.message or None,
            EvaluatedMetrics=_numbers(self.metrics),
            EvaluatedDistributions=self.distributions or None,
        )


@dataclass
class Evaluation:
    rules: list[RuleResult]
    analyzers: list[AnalyzerResult]
    rows: int
    failed_rows: int  # Those that fail at least one rule, or have a misfit.
    misfit_rows: int  # Those with a value that does not fit its column's type.
    misfits: dict[str, int]  # Such values, by column.
    rejects: int  # Records that could not be parsed. They are not among `rows`.
    first_reject: str  # Its place and what is wrong with it.
    first_rejects: list[Place]
    first_misfits: dict[str, list[Place]]  # By column.
    column_scores: dict[str, float]
    series: dict[str, float]
    distributions: dict[str, Any]
    observations: list[dict[str, Any]]
    started: datetime
    completed: datetime
    sunk: list[Any] = field(repr=False)
    # Reads the source again and judges each batch, without repeating the other passes.
    judged: Callable[[], Iterator[Judged]] = field(repr=False)
    id: str = field(default_factory=lambda: f"dqresult-{uuid.uuid4().hex}")

    @property
    def rules_passed(self) -> int:
        return sum(result.status == "PASS" for result in self.rules)

    @property
    def score(self) -> float:
        """The share of rules that passed; 1 if there are only analyzers."""
        return self.rules_passed / len(self.rules) if self.rules else 1.0

    def to_dict(self) -> dict[str, Any]:
        return {
            "ResultId": self.id,
            "Score": self.score,
            "StartedOn": self.started.isoformat(),
            "CompletedOn": self.completed.isoformat(),
            "RuleResults": [each.to_dict(f"Rule_{n}") for n, each in enumerate(self.rules, 1)],
            "AnalyzerResults": [
                a.to_dict(f"Analyzer_{n}") for n, a in enumerate(self.analyzers, 1)
            ],
            "Observations": self.observations,
            "AggregatedMetrics": {
                "TotalRowsProcessed": self.rows,
                "TotalRowsPassed": self.rows - self.failed_rows,
                "TotalRowsFailed": self.failed_rows,
                "TotalRulesProcessed": len(self.rules),
                "TotalRulesPassed": self.rules_passed,
                "TotalRulesFailed": len(self.rules) - self.rules_passed,
            },
            "ColumnScores": self.column_scores,
            "MisfitRows": self.misfit_rows,
            "RejectedRecords": self.rejects,
        }


def _without_absent(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _numbers(metrics: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if not math.isnan(value)}
