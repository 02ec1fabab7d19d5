"""Finds columns that tell a date's rows apart, so that repeated rows can be noticed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from dq.core.partition import Partition
from dq.operations.recommend.personal import words_of
from dq.operations.recommend.profile import ColumnProfile, Profile
from dq.operations.recommend.sketch import Sketch

IDENTIFIERS = {"id", "key", "uuid", "guid", "no", "number", "pk"}
LONGEST_KEY = 4
NEARLY_UNIQUE = 0.9
SAMPLED_BATCHES, SAMPLED_ROWS = 10, 20_000
CONVINCING_ROWS = 1000  # With fewer, almost any columns are unique by chance.


@dataclass(frozen=True)
class Key:
    columns: list[str]
    uniqueness: float  # On the worst date.
    identifier: bool = False


def is_identifier(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (words[-1] in IDENTIFIERS or words[0] == "id")


def find_key(profile: Profile, usable: Sequence[ColumnProfile]) -> Key | None:
    """An identifier if there is one, or else a few columns, or else the whole row."""
    flat = [c for c in usable if not c.dtype.is_nested()]
    if not flat:
        return None
    candidates = [c.name for c in flat if not c.total.nulls and not c.dtype.is_float()]
    samples = [
        batch.rows.head(SAMPLED_ROWS)
        for _, batch in islice(profile.data.batches([c.name for c in flat]), SAMPLED_BATCHES)
    ]
    rows = sum(sample.height for sample in samples)
    for name in candidates:
        # Further along, an identifier is likely another table's, and unique only by chance.
        own = name == flat[0].name or len(words_of(name)) == 1
        if own and is_identifier(name) and (share := uniqueness(profile, [name])) >= NEARLY_UNIQUE:
            return Key([name], share, identifier=share == 1)
    few = shortest_key(samples, candidates) if rows >= CONVINCING_ROWS else None
    if few and (share := uniqueness(profile, few)) > 0.995:
        return Key(few, share)
    every = [c.name for c in flat]
    return Key(every, uniqueness(profile, every))


def shortest_key(samples: list[pl.DataFrame], candidates: list[str]) -> list[str] | None:
    """Adds the column that separates the most rows, until none are left together."""
    rows = sum(sample.height for sample in samples)
    key: list[str] = []
    for _ in range(min(LONGEST_KEY, len(candidates))):
        gains = {name: distinct(samples, [*key, name]) for name in candidates if name not in key}
        key.append(max(gains, key=gains.__getitem__))
        if gains[key[-1]] == rows:
            return [name for name in candidates if name in key]
    return None


def hashes(rows: pl.DataFrame, names: list[str]) -> pl.Series:
    return pl.DataFrame({str(i): rows.get_column(name) for i, name in enumerate(names)}).hash_rows()


def distinct(samples: list[pl.DataFrame], names: list[str]) -> int:
    return sum(hashes(sample, names).n_unique() for sample in samples)


def uniqueness(profile: Profile, names: list[str]) -> float:
    sketches: dict[Partition | None, Sketch] = defaultdict(Sketch)
    for day, batch in profile.data.batches(names):
        if batch.rows.height:
            sketches[day].add(hashes(batch.rows, names))
    return min(sketch.uniqueness for sketch in sketches.values())
