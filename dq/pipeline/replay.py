"""What reprocessing past dates under other rules would do. Nothing is written."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from dq.config import Dataset
from dq.dqdl import Ruleset
from dq.history import exclusions
from dq.history.store import Timeline
from dq.ingest.discovery import files_by_date
from dq.lake.ledger import Ledger, last_done
from dq.pipeline.rehearsal import rehearse
from dq.records import Attempt, Rows, RuleRecord


@dataclass(frozen=True)
class Replayed:
    before: Attempt | None  # The date's latest verdict, if it has had one.
    after: Attempt

    @property
    def decided(self) -> bool:
        return self.after.outcome in ("published", "blocked")

    @property
    def verdict_changed(self) -> bool:
        return (
            self.decided and self.before is not None and self.before.outcome != self.after.outcome
        )

    @property
    def changed(self) -> bool:
        """Rows that are superseded passed too: only the other dates decide between the two."""
        rows = self.before.rows if self.before else Rows()
        now = self.after.rows
        moved = (rows.read, rows.quarantined, rows.held) != (now.read, now.quarantined, now.held)
        return self.verdict_changed or (self.decided and moved)


@dataclass
class Tally:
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
    before: Tally = field(default_factory=Tally)
    after: Tally = field(default_factory=Tally)

    @property
    def kind(self) -> str:
        if not self.before.on_fail:
            return "added"
        if not self.after.on_fail:
            return "removed"
        return "unchanged" if self.before == self.after else "changed"


def replay(
    dataset: Dataset, ruleset: Ruleset, first: date | None = None, last: date | None = None
) -> Iterator[Replayed]:
    """Oldest first, each date with the history that the replayed dates before it would leave."""
    ledger = Ledger(dataset).by_date()
    chosen = {day for day in ledger if (first or day) <= day <= (last or day)}
    chosen |= files_by_date(dataset, first, last).keys()
    timeline = Timeline(exclusions.in_force(dataset))
    for day in sorted({*ledger, *chosen}):
        attempts = ledger.get(day, [])
        published = last_done(attempts, "published")
        if day in chosen:
            after = rehearse(dataset, day, ruleset, timeline.before(day))
            yield Replayed(last_done(attempts, "published", "blocked"), after)
            # A blocked attempt leaves the last published one in place, and its point with it.
            published = after if after.outcome == "published" else published
        if published:
            timeline.add(published)


def by_rule(dates: Sequence[Replayed]) -> list[RuleChange]:
    """A rule is known by its text, so one with a new bound is one removed and one added."""
    before: dict[str, Tally] = defaultdict(Tally)
    after: dict[str, Tally] = defaultdict(Tally)
    for replayed in (replayed for replayed in dates if replayed.decided):
        for attempt, tallies in ((replayed.before, before), (replayed.after, after)):
            for rule in {rule.rule: rule for rule in (attempt.rules if attempt else [])}.values():
                tallies[rule.rule].add(rule)
    return [RuleChange(text, before[text], after[text]) for text in list(after | before)]
