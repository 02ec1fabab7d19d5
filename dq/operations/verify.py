"""`dq verify`: reads every file of a dataset's tables, and compares them with the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from dq.config import Dataset
from dq.core.executor import in_threads
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake, quality, quarantine
from dq.lake.agreement import out_of_step
from dq.lake.ledger import erasures
from dq.lake.ledger.attempts import last_done
from dq.lake.merge.ranks import key_names, ranks
from dq.lake.tables.damage import damage_of
from dq.lake.tables.retries import tries
from dq.lake.tables.table import rows_in
from dq.pipeline.erasure import sweep
from dq.pipeline.erasure.matcher import Erased
from dq.pipeline.raw.discovery import files_by_partition

KEYS_AT_ONCE = 20_000_000


@dataclass(frozen=True, order=True)
class Discrepancy:
    partition: str  # Empty if it is of no one date.
    problem: str
    cure: str


def verify(dataset: Dataset) -> list[Discrepancy]:
    """Writes nothing. What a run changes meanwhile is looked at again."""
    for _ in tries(dataset.curated_url):
        lake = Lake(dataset)
        before, found = lake.stamp(), sorted(set(_discrepancies(lake)))
        if not found or Lake(dataset).stamp() == before:
            return found
    raise AssertionError("`tries` raises at its end")


def _discrepancies(lake: Lake) -> Iterator[Discrepancy]:
    name, raw = lake.dataset.name, files_by_partition(lake.dataset, ledger=lake.ledger)

    def of_date(partition: str, problem: str, rebuild: bool = False) -> Discrepancy:
        when = Partition(partition)
        retracted = last_done(lake.ledger.on(when.date).get(when, []), "retracted", "published")
        if not any(when in (at, at.whole) for at in raw) or (
            retracted and retracted.outcome == "retracted"
        ):
            cure = f"restore the lake, or `dq retract {name} {when.argument} --reason WHY`"
        else:
            cure = f"`dq rebuild {name}`" if rebuild else f"`dq reprocess {name} {when.argument}`"
        return Discrepancy(partition, problem, cure)

    damaged = list(_damaged_files(lake))
    yield from (of_date(partition, problem, rebuild=True) for partition, problem in damaged)
    for partition in out_of_step(lake):
        yield of_date(partition.id, "it was restored alone, or changed by another writer")
    if not damaged:
        yield from (of_date(*found, rebuild=True) for found in _repeated_keys(lake))
        yield from (of_date(*found) for found in _miscounted(lake))
        yield from _unerased(lake)
    for table, partitions in quality.differing(lake).items():
        problem = f"quality/{table} differs from the ledger"
        yield from (Discrepancy(at, problem, f"`dq maintain {name}`") for at in partitions)


def _damaged_files(lake: Lake) -> Iterator[tuple[str, str]]:
    files = [file for table in lake.tables for file in table.whole_files()]
    for file, damage in zip(files, in_threads(damage_of, files), strict=True):
        if damage:
            yield file.partition, f"{lake.dataset.project.relative(file.url)} {damage}"


def _repeated_keys(lake: Lake) -> Iterator[tuple[str, str]]:
    shape, files = lake.built_shape(), lake.curated.table.whole_files()
    if not shape.key:
        return
    keys, shares = pl.struct(key_names(shape)), rows_in(files) // KEYS_AT_ONCE + 1
    for share in range(shares):
        some = (
            ranks(files, shape).filter(keys.hash() % shares == share)
            if shares > 1
            else ranks(files, shape)
        )
        repeated = some.select("partition", keys.alias("key")).filter(pl.col("key").is_duplicated())
        for partition, count in repeated.group_by("partition").len().collect().iter_rows():
            yield partition, f"{count:,} of its rows in curated share their key with another row"


def _miscounted(lake: Lake) -> Iterator[tuple[str, str]]:
    """A date whose last attempt is under way is left to the next run."""
    shape, erased = lake.built_shape(), len(erasures.in_force(lake.dataset))
    published, current = lake.ledger.published(), _quarantined(lake)
    counted = shape.strategy.counted(lake.curated, published, shape)
    for partition, attempts in lake.ledger.last_seen().items():
        if any(attempt.state == "prepared" and _has_landed(lake, attempt) for attempt in attempts):
            continue
        standing, blocked = published.get(partition), last_done(attempts, "published", "blocked")
        wanted = {a.number: a.rows.quarantined + a.rows.held for a in (standing, blocked) if a}
        found = current.get(partition.id, {})
        wanted = {number: count for number, count in wanted.items() if count}
        if found.keys() != wanted.keys():
            wanted = {lake.quarantine.stored_as(partition, n): count for n, count in wanted.items()}
        if found != wanted:
            yield partition.id, _unequal("quarantine", sum(found.values()), sum(wanted.values()))
        fewest, most = _expected(standing)
        fewest = 0 if standing and standing.erasures < erased else fewest
        if (stored := counted(partition)) is not None and not fewest <= stored <= most:
            place = "curated with versions" if shape.key else "curated"
            yield partition.id, _unequal(place, stored, most)


def _has_landed(lake: Lake, attempt: Attempt) -> bool:
    partition = attempt.partition
    blocked = lake.quarantine.decided(partition, "blocked")
    deciding = lake.curated.published_attempt(partition), blocked
    return attempt.number in deciding


def _expected(attempt: Attempt | None) -> tuple[int, int]:
    if attempt is None:
        return 0, 0
    if (
        attempt.stored is None
    ):  # Format 1 counts rows that lost within their date and outside as one.
        return attempt.rows.published, attempt.rows.published + attempt.rows.superseded
    return attempt.stored, attempt.stored


def _quarantined(lake: Lake) -> dict[str, dict[int, int]]:
    rows = lake.quarantine.scan().filter(quarantine.CURRENT)
    counts = rows.group_by(quarantine.DATE, quarantine.ATTEMPT).len().collect(engine="streaming")
    found = defaultdict[str, dict[int, int]](dict)
    for partition, number, count in counts.iter_rows():
        found[partition][number] = count
    return found


def _unequal(place: str, found: int, wanted: int) -> str:
    return f"{place} has {found:,} of its rows, where the ledger says {wanted:,}"


def _unerased(lake: Lake) -> Iterator[Discrepancy]:
    name, erased = lake.dataset.name, Erased.in_force(lake)
    if erasures.unfinished(lake.dataset):
        yield Discrepancy("", "an erasure was cut short", f"`dq run {name}`")
    elif erased.erasures:
        found = sweep.rehearse(lake, erased).records
        if places := ", ".join(place for place in sweep.PLACES if found[place]):
            yield Discrepancy("", f"erased records are back in {places}", "`dq erase` them again")
