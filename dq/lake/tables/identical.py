"""Finds the staged files that a table holds already, so that an unchanged rerun touches nothing."""

import hashlib
import io
from collections import defaultdict

from dq import storage
from dq.core.executor import in_threads
from dq.lake.tables.table import DataFile, Files


def without_identical(new: Files, old: Files) -> tuple[list[DataFile], list[DataFile]]:
    """Both lists, less the pairs of identical files."""
    alike = defaultdict[tuple[str, int], list[DataFile]](list)
    for file in old:
        alike[file.partition, file.rows] += [] if file.is_shared else [file]

    def equals_of(file: DataFile) -> list[DataFile]:
        return [other for other in alike[file.partition, file.rows] if same(file, other)]

    matched = [file for file in new if alike.get((file.partition, file.rows))]
    equals = dict(zip(matched, in_threads(equals_of, matched), strict=True))
    fresh, unmatched = [], dict.fromkeys(old)
    for file in new:
        if equal := next((each for each in equals.get(file, ()) if each in unmatched), None):
            del unmatched[equal]
        else:
            fresh.append(file)
    return fresh, list(unmatched)


def same(staged: DataFile, stored: DataFile) -> bool:
    if staged.vector or stored.vector:
        return staged.url != stored.url and _encoded(staged) == _encoded(stored)
    if stored.origin:
        return hashlib.sha256(_content(staged)).hexdigest() == stored.origin
    if staged.checksum and stored.checksum and staged.checksum != stored.checksum:
        return False
    return staged.size == stored.size and _content(staged) == _content(stored)


def _encoded(file: DataFile) -> bytes:
    """Its rows as bytes, in which 0.0 and -0.0 differ."""
    file.read().rechunk().write_parquet(found := io.BytesIO(), compression="uncompressed")
    return found.getvalue()


def _content(file: DataFile) -> bytes:
    return storage.at(file.url).read(file.url)
