"""The repairs of a snapshot feed, which apply to an identical record in any later snapshot."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.ingest.options import folded
from dq.lake.ledger.attempts import Ledger, last_done
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import folder_values
from dq.lake.ledger.repairs import Correction, Repair, journal

# A record's cells that are not NULL, by folded name; or its text, if it cannot be parsed.
Identity = frozenset[tuple[str, str]] | str


def count_before(dataset: Dataset, partition: Partition) -> int:
    """The submissions of earlier snapshots."""
    if dataset.mode != "snapshot" or not (names := journal(dataset).names()):
        return 0
    earlier = {at.key for at in journal(dataset).partitions() if at < partition}
    return sum(name.partition(".")[0] in earlier for name in names)


def entries_before(dataset: Dataset, partition: Partition) -> dict[Partition, list[Repair]]:
    kept = journal(dataset)
    return {at: kept.entries(at) for at in kept.partitions() if at < partition}


def changed_since(dataset: Dataset, attempt: Attempt) -> int:
    """How many records of earlier snapshots have had their corrections changed or revoked."""
    earlier, since = set[object](), set[object]()
    for at, entries in entries_before(dataset, attempt.partition).items():
        for entry in entries:
            records = {(at, each.sha256, each.row) for each in entry.corrections}
            (since if entry.at > attempt.started else earlier).update(records)
    return len(earlier & since)


def standing(ledger: Ledger) -> Iterator[Attempt]:
    """The last attempts of the latest published snapshot, and of the blocked ones after it."""
    for _, attempts in ledger.backwards():
        judged = last_done(attempts, "published", "blocked", "retracted")
        if judged and judged.outcome != "retracted":
            yield judged
            if judged.outcome == "published" or judged.still_published:
                return


def behind(dataset: Dataset, ledger: Ledger) -> list[Partition]:
    """The standing snapshots that have not seen all repairs of earlier ones."""
    if dataset.mode != "snapshot" or not journal(dataset).names():
        return []

    def is_behind(attempt: Attempt) -> bool:
        if attempt.earlier_repairs == count_before(dataset, attempt.partition):
            return False
        # Those that an earlier release stored do not know their records, and so do not last.
        entries = entries_before(dataset, attempt.partition).values()
        return any(c.original is not None for own in entries for e in own for c in e.corrections)

    return [attempt.partition for attempt in standing(ledger) if is_behind(attempt)]


def identity(values: Mapping[str, str | None], spellings: Mapping[str, str]) -> Identity:
    """It stays the same when a column is renamed."""
    cells = ((folded(name), text) for name, text in values.items() if text is not None)
    return frozenset((folded(spellings.get(name, name)), text) for name, text in cells)


def net(entries: Sequence[Repair], contents: Contents) -> Iterator[Correction]:
    """Of one snapshot's records: each one's last values, with what it was before the first."""
    found: dict[object, Correction] = {}
    for each in (correction for entry in entries for correction in entry.corrections):
        record = contents.of(each.sha256), *folder_values(each.file), each.row
        first = found.pop(record, each)
        if not (each.revokes or each.erased):
            was = {"original": first.original, "record": first.record}
            found[record] = each.model_copy(update=was)
    ordered = sorted(found.values(), key=lambda each: (each.file, each.row))
    return (
        each for each in ordered if each.original is not None and (each.original or each.record)
    )


@dataclass(frozen=True)
class Lasting:
    """For each identity, its corrections in the last snapshot in which it had any."""

    latest: Mapping[Identity, tuple[Partition, list[Correction]]]
    spellings: Mapping[str, str]

    @classmethod
    def of(
        cls, made: Mapping[Partition, Sequence[Correction]], spellings: Mapping[str, str]
    ) -> "Lasting":
        latest: dict[Identity, tuple[Partition, list[Correction]]] = {}
        for partition in sorted(made):
            own = defaultdict(list)
            for each in made[partition]:
                own[each.record or identity(each.original or {}, spellings)].append(each)
            latest |= {was: (partition, corrections) for was, corrections in own.items()}
        return cls(latest, spellings)

    def correction_of(self, record: Identity, copy: int) -> Correction:
        """Copies of a record take its corrections in turn. A result may have its own."""
        partition, corrections = self.latest[record]
        found = corrections[min(copy, len(corrections) - 1)]
        result = identity(found.values, self.spellings)
        if not found.discard and result in self.latest and self.latest[result][0] > partition:
            return self.correction_of(result, copy)
        return found
