"""What reprocessing past dates under other rules would do. Nothing is written."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.core.records import Attempt, Rows, RuleRecord
from dq.lake.ledger.attempts import last_done
from dq.pipeline import Request, RunContext, decide
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.targets.rehearsal import Rehearsal

COUNTS = ("published", "superseded", "quarantined", "held")
REQUEST = Request("reprocess", drop_missing=True)


@dataclass(frozen=True)
class Replayed:
    before: Attempt | None  # The date's latest verdict, if it has had one.
    after: Attempt

    @property
    def decided(self) -> bool:
        return self.after.outcome in ("published", "blocked")

    @property
    def verdict_changed(self) -> bool:
        return bool(self.decided and self.before and self.before.outcome != self.after.outcome)

    @property
    def changed(self) -> bool:
        """Rows that are superseded passed too: only the other dates decide between the two."""
        rows = self.before.rows if self.before else Rows()
        now = self.after.rows
        moved = (rows.read, rows.quarantined, rows.held) != (now.read, now.quarantined, now.held)
        return self.verdict_changed or (self.decided and moved)


@dataclass
class RuleTotals:
    """One rule's record over the replayed dates."""

    on_fail: str = ""
    dates_failed: int = 0
    rows_failed: int = 0

    def add(self, rule: RuleRecord) -> None:
        self.on_fail = rule.on_fail
        self.dates_failed += rule.result != "PASS" and not rule.warming_up
        self.rows_failed += rule.failed


@dataclass
class RuleChange:
    rule: str
    before: RuleTotals = field(default_factory=RuleTotals)
    after: RuleTotals = field(default_factory=RuleTotals)

    @property
    def kind(self) -> str:
        if not self.before.on_fail:
            return "added"
        if not self.after.on_fail:
            return "removed"
        return "unchanged" if self.before == self.after else "changed"


def replay(
    dataset: Dataset, rules: list[str], first: date | None = None, last: date | None = None
) -> Iterator[Replayed]:
    """Oldest first, under these rules files."""
    rules = [path if "://" in path else os.path.abspath(path) for path in rules]
    if missing := [path for path in rules if "://" not in path and not os.path.isfile(path)]:
        raise ConfigError(f"--rules: no file {missing[0]}")
    context = RunContext(REQUEST)
    proposed = dataset.model_copy(update={"rules": rules})
    context.ruleset(proposed)  # A mistake in it is no date's outcome.
    rehearsal = Rehearsal(proposed, context)
    raw = files_by_partition(dataset, first, last, rehearsal.lake.ledger)
    ledger = rehearsal.lake.ledger.last_seen()
    for partition in sorted({at for at in ledger if at.is_within(first, last)} | raw.keys()):
        before = last_done(ledger.get(partition, []), "published", "blocked")
        yield Replayed(before, decide(rehearsal, partition))


def by_rule(dates: Sequence[Replayed]) -> list[RuleChange]:
    """A rule is known by its text, so one with a new bound is one removed and one added."""
    before: dict[str, RuleTotals] = defaultdict(RuleTotals)
    after: dict[str, RuleTotals] = defaultdict(RuleTotals)
    for replayed in (replayed for replayed in dates if replayed.decided):
        for attempt, tallies in ((replayed.before, before), (replayed.after, after)):
            for rule in {rule.rule: rule for rule in (attempt.rules if attempt else [])}.values():
                tallies[rule.rule].add(rule)
    return [RuleChange(text, before[text], after[text]) for text in list(after | before)]


def totals(attempts: list[Attempt | None]) -> dict[str, int]:
    found = {name: sum(getattr(a.rows, name) for a in attempts if a) for name in COUNTS}
    return found | {"passed": found["published"] + found["superseded"]}


def row_totals(dates: list[Replayed]) -> dict[str, dict[str, int]]:
    return {
        "before": totals([each.before for each in dates if each.decided]),
        "after": totals([each.after for each in dates if each.decided]),
    }
