"""Distinct and repeated values in bounded memory."""

import polars as pl

KEPT = 8192
HASHES = 2**64


class Sketch:
    """Counts the values with the smallest hashes: exact up to KEPT distinct values, and beyond
    that a fair sample of them, since all the copies of a value share one hash."""

    def __init__(self) -> None:
        self._counts = pl.DataFrame(schema={"hash": pl.UInt64, "count": pl.Int64})
        self._waiting = pl.Series("hash", dtype=pl.UInt64)  # Merging small batches is slow.

    def add(self, hashes: pl.Series) -> None:
        if self._counts.height == KEPT:
            hashes = hashes.filter(hashes <= self._counts["hash"].max())
        if len(self._waiting.append(hashes)) > 2 * KEPT:
            self._merged()

    def _merged(self) -> pl.DataFrame:
        if len(self._waiting):
            added = self._waiting.value_counts().cast({"count": pl.Int64})
            merged = pl.concat([self._counts, added]).group_by("hash").sum()
            self._counts, self._waiting = merged.bottom_k(KEPT, by="hash"), self._waiting.clear()
        return self._counts

    @property
    def exact(self) -> bool:
        return self._merged().height < KEPT

    @property
    def distinct(self) -> int:
        if self.exact:
            return self._counts.height
        return round((KEPT - 1) * HASHES / self._counts.select(pl.max("hash")).item())

    @property
    def uniqueness(self) -> float:
        """The share of rows whose value occurs once."""
        counts = self._merged()["count"]
        return float((counts == 1).sum()) / float(counts.sum() or 1)
