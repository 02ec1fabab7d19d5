"""One text for each value, however it is typed or spelled, and that text's keyed hash."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from dq.config import Dataset
from dq.ingest.values.convert import from_text, from_typed
from dq.ingest.values.notation import Notation, only
from dq.ingest.values.render import rendered

TIMESTAMP = pl.Datetime("us", "UTC")
FEW_TEXTS = 20_000


@dataclass(frozen=True)
class Speller:
    notations: Sequence[Notation]  # The files' own, and last the plain one.

    @classmethod
    def of(cls, dataset: Dataset) -> "Speller":
        csv, plain = dataset.csv, Notation(timezone=dataset.timezone)
        formats = {"date_format": csv.date_format, "timestamp_format": csv.timestamp_format}
        marks = [csv.decimal] if csv.decimal else ".,"
        own = (replace(plain, decimal=m, thousands=csv.thousands, **formats) for m in marks)  # type: ignore[arg-type]
        return cls([*own, plain])

    def spellings(
        self, values: pl.Series, dtype: pl.DataType, zones: Sequence[str]
    ) -> Iterator[pl.Series]:
        """Each value's text under the type that it was erased as, or NULL. Times have several."""
        values, zone = values.alias("text"), self.notations[0].timezone
        if values.dtype.is_nested():
            return
        if values.dtype == pl.String != dtype:  # As the person typed it.
            yield values.str.strip_chars()
        if dtype not in (pl.Date, TIMESTAMP):
            yield rendered(self.typed(values, dtype)).str.strip_chars()
            return
        # A date that widens becomes the midnight of whichever zone the dataset had just then.
        if values.dtype == pl.Date:
            values = rendered(values)
        instants = self.typed(values, TIMESTAMP)
        if dtype == pl.Date and values.dtype == pl.String:
            yield rendered(self.typed(values, dtype))
        for each in dict.fromkeys([zone, *zones]):
            if dtype == pl.Date:
                clock = instants.dt.convert_time_zone(each)
                partitions = clock.dt.date()
                earlier = (clock - pl.Series([1]).cast(pl.Duration("us"))).dt.date()
                yield rendered(only(partitions, partitions != earlier))
            else:
                yield rendered(instants if each == zone else _same_clock(instants, zone, each))

    def typed(self, values: pl.Series, dtype: pl.DataType) -> pl.Series:
        if values.dtype == pl.String != dtype:
            found = from_text(values, dtype, self.notations[0]).values
            for notation in self.notations[1:] if found.count() < values.count() else ():
                found = found.fill_null(from_text(values, dtype, notation).values)
            return found
        if values.dtype != dtype:
            return from_typed(values, dtype, self.notations[0]).values
        return values


def _same_clock(instants: pl.Series, zone: str, other: str) -> pl.Series:
    """What a file that names no zone meant while the dataset had the other one."""
    clock = instants.dt.convert_time_zone(zone)
    return clock.dt.replace_time_zone(other, ambiguous="earliest", non_existent="null")


def digests(key: str, texts: pl.Series, among: Collection[str] | None = None) -> dict[str, str]:
    """By text: of each, or only of those whose digest is one of some."""
    if among is not None and len(texts) > FEW_TEXTS:
        texts = _hashing_to(key, texts.unique(), among)
    found = {t: hashlib.sha256((key + t).encode()).hexdigest() for t in set(texts) - {None}}
    return {text: digest for text, digest in found.items() if among is None or digest in among}


def _hashing_to(key: str, texts: pl.Series, among: Collection[str]) -> pl.Series:
    """DuckDB goes through a large column without Python."""
    from dq.sql.database import session

    query = "SELECT text FROM texts WHERE sha256($key || text) IN (SELECT unnest($among))"
    with session(query) as cursor:
        cursor.register("texts", texts.to_frame("text").to_arrow())
        return pl.DataFrame(cursor.sql(query, params={"key": key, "among": list(among)}))["text"]
