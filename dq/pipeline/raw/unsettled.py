"""The dates that a run has to look at. The others were found to need nothing, and are as then."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date

from dq.config import Dataset
from dq.core.partition import DATE_LENGTH
from dq.lake.ledger import repairs, waivers
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.counted import first_partition
from dq.lake.ledger.summary import digest_of
from dq.pipeline.raw.discovery import Inventory, Raw
from dq.pipeline.references import References

SETTLED = "settled"


class Unsettled:
    """A date is as it was while its files, attempts and decisions are, and the settings."""

    def __init__(self, dataset: Dataset, ledger: Ledger) -> None:
        self._dataset, self._ledger, self.references = dataset, ledger, References()
        self.inventory, self._summaries = Inventory(dataset, ledger), ledger.summaries()
        self.decisions = defaultdict[str, list[str]](list)  # By date.
        for name in (*waivers.journal(dataset).names(), *repairs.journal(dataset).names()):
            self.decisions[name[:DATE_LENGTH]].append(name)
        calendar = dataset.calendar.every, sorted(dataset.calendar.holidays)
        first = first_partition(dataset, ledger)
        self._settings = f"{dataset.digest()} {dataset.ready} {dataset.schedule} {calendar} {first}"
        self.known = sorted({*self.inventory.by_date, *self._summaries})
        self.settled = {
            day: basis
            for day, basis in ledger.recall(SETTLED).items()
            if basis == self._basis(day, "+" in basis)
        }
        self.raw, self._brought = Raw(), dict[date, set[date]]()
        self.look_at(day for day in self.known if day not in self.settled)

    @property
    def dates(self) -> list[date]:
        return sorted(self._brought)

    def look_at(self, days: Iterable[date]) -> None:
        """A file with no date in its path may bring in another."""
        pending = [day for day in days if day not in self._brought]
        self._ledger.on(*pending)
        while pending:
            if (day := pending.pop()) not in self._brought:
                self.settled.pop(day, None)
                self.raw |= (found := self.inventory.on(day))
                self._brought[day] = {day, *(at.date for at in found)}
                pending += self._brought[day]

    def settle(self, in_need: Collection[date], awaiting_references: Collection[date]) -> None:
        """All that were looked at, but for those in need."""
        for day, brought in self._brought.items():
            if brought.isdisjoint(in_need) and (day in self._summaries):
                self.settled[day] = self._basis(day, day in awaiting_references)
        self._ledger.remember(SETTLED, self.settled)

    def _basis(self, day: date, with_references: bool) -> str:
        files = (f"{f.url} {f.size} {f.stamp}" for f in self.inventory.by_date.get(day, ()))
        summary = self._summaries.get(day)
        facts = [
            self._settings,
            summary.digest if summary else "",
            *self.decisions.get(str(day), ()),
        ]
        more = f"+{self.references.stamp(self._dataset, day)}" if with_references else ""
        return digest_of([*facts, *files]) + more
