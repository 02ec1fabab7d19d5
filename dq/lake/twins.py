"""Finds the staged files that a table holds already, so that an unchanged rerun touches nothing."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from dq import storage
from dq.lake.table import DataFile
from dq.parallel import in_threads


def without_twins(
    new: Sequence[DataFile], old: Sequence[DataFile]
) -> tuple[list[DataFile], list[DataFile]]:
    """Both lists, less the pairs of identical files."""
    alike = defaultdict(list)
    for file in old:
        alike[file.partition, file.rows].append(file)

    def twins_of(file: DataFile) -> list[DataFile]:
        return [other for other in alike.get((file.partition, file.rows), ()) if same(file, other)]

    fresh, unmatched = [], dict.fromkeys(old)
    for file, twins in zip(new, in_threads(twins_of, new), strict=True):
        if twin := next((twin for twin in twins if twin in unmatched), None):
            del unmatched[twin]
        else:
            fresh.append(file)
    return fresh, list(unmatched)


def same(staged: DataFile, stored: DataFile) -> bool:
    if stored.origin:
        return _sha256(staged.url) == stored.origin
    return staged.size == stored.size and _same_bytes(staged.url, stored.url)


# The Choice asks, and then the plan does. A data file never changes.
@lru_cache(maxsize=4096)
def _same_bytes(a: str, b: str) -> bool:
    return storage.at(a).read(a) == storage.at(b).read(b)


@lru_cache(maxsize=4096)
def _sha256(url: str) -> str:
    return hashlib.sha256(storage.at(url).read(url)).hexdigest()
