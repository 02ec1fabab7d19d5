"""What rows are judged by. Every target gets it here, so that all of them judge alike."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dq import engine
from dq.config.subject import Checked
from dq.core.partition import Partition
from dq.core.records import Attempt, ColumnScore, RuleRecord
from dq.core.series import Point
from dq.core.source import Source
from dq.dqdl import Ruleset
from dq.lake import Lake
from dq.lake.ledger.history import History
from dq.pipeline.choice import score
from dq.pipeline.references.own import OtherDates
from dq.pipeline.rows.split import Splitter
from dq.pipeline.run_context import RunContext


@dataclass(frozen=True)
class Criteria:
    ruleset: Ruleset
    options: engine.Options
    versions: Mapping[str, int]  # Of the references that are tables.
    own: Mapping[str, OtherDates] = field(default_factory=dict)  # A dataset's, to itself.

    @classmethod
    def of(
        cls,
        subject: Checked,
        partition: Partition,
        context: RunContext,
        history: History,
        lake: Lake | None = None,
    ) -> "Criteria":
        """`lake` is a dataset's own."""
        ruleset = context.ruleset(subject)
        opened = context.references.on(subject, partition, context.executor)
        own = {alias: OtherDates.of(lake, partition) for alias in subject.own_aliases if lake}
        options = engine.Options(
            references={alias: each.reference for alias, each in opened.items()},
            now=subject.clock_for(partition),
            timezone=subject.timezone,
            composite=subject.composite,
            history=history_for(ruleset, history, partition),
            day=partition,
            anomaly_mode=subject.anomaly_mode,
            distributions=history.distributions_before(partition) if ruleset.analyzers else {},
            gate=True,
            folder=subject.project.folder,
        )
        versions = {a: n for a, each in opened.items() if (n := each.state.version) is not None}
        versions |= {alias: each.version for alias, each in own.items()}
        return cls(ruleset, options, versions, own)

    def judge(
        self,
        record: Attempt,
        source: Source,
        sink: Callable[[engine.Judged], Any] | None = None,
        **options: Any,
    ) -> tuple[Attempt, engine.Evaluation]:
        """The record with the rules' findings, and the evaluation."""
        lenient = frozenset(waiver.target for waiver in record.waivers if waiver.publish_rows)
        given = replace(self.options, lenient=lenient, **options)
        if self.own:  # What it sees of itself depends on the date's columns and keys.
            assert isinstance(sink, Splitter) and sink.shape
            beside = source, sink.shape, sink.is_deleted, given.executor
            own = {a: engine.Reference(each.beside(*beside), a) for a, each in self.own.items()}
            given = replace(given, references={**given.references, **own})
        evaluation = engine.run(source, self.ruleset, given, sink)
        waived = {waiver.target for waiver in record.waivers}
        rules = [rule_record(result, waived) for result in evaluation.rules]
        found = record.but(
            rules=rules,
            score=score(rules),
            metrics=dict(evaluation.series),
            distributions=dict(evaluation.distributions),
            observations=list(evaluation.observations),
            column_scores={n: ColumnScore(score=s) for n, s in evaluation.column_scores.items()},
        )
        return found, evaluation

    def noted_in(self, record: Attempt) -> Attempt:
        warnings = (f"{w.source}:{w.line}: {w.message}" for w in self.ruleset.warnings)
        return record.but(ruleset=self.ruleset.text, reference_versions=dict(self.versions)).noting(
            *warnings
        )


def history_for(ruleset: Ruleset, history: History, partition: Partition) -> dict[str, list[Point]]:
    return history.before(partition, ruleset.longest_past) if ruleset.uses_history else {}


def rule_record(result: engine.RuleResult, waived: Collection[str] = ()) -> RuleRecord:
    """As the ledger keeps it, with no cell value."""
    return RuleRecord(
        rule=result.rule.text,
        result=result.status,
        on_fail=result.rule.on_fail,
        labels=dict(result.rule.labels),
        message=result.safe_message or "",
        passed=result.passed,
        failed=result.failed,
        skipped=result.skipped,
        scored=result.rule.scored,
        warming_up=result.warming_up,
        waived=result.rule.text in waived,
    )
