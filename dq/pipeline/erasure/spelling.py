"""One text for each value, however it is typed or spelled, and that text's keyed hash."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from dq.config import Dataset
from dq.ingest.values.convert import from_text, from_typed
from dq.ingest.values.notation import Notation, only
from dq.ingest.values.render import rendered

TIMESTAMP = pl.Datetime("us", "UTC")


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
            readings = (from_text(values, dtype, notation).values for notation in self.notations)
            return pl.select(pl.coalesce(readings)).to_series()
        if values.dtype != dtype:
            return from_typed(values, dtype, self.notations[0]).values
        return values


def _same_clock(instants: pl.Series, zone: str, other: str) -> pl.Series:
    """What a file that names no zone meant while the dataset had the other one."""
    clock = instants.dt.convert_time_zone(zone)
    return clock.dt.replace_time_zone(other, ambiguous="earliest", non_existent="null")


def digests(key: str, texts: pl.Series, among: Collection[str] | None = None) -> pl.DataFrame:
    """`text` and `digest` of each distinct text, or only of those whose digest is one of some."""
    from dq.sql.database import session  # DuckDB hashes a whole column without Python.

    if (texts := texts.drop_nulls().unique()).is_empty():
        return pl.DataFrame(schema={"text": pl.String, "digest": pl.String})
    query = "SELECT text, sha256($key || text) AS digest FROM texts"
    query += "" if among is None else " WHERE digest IN (SELECT unnest($among))"
    with session(query) as cursor:
        cursor.register("texts", texts.to_frame("text").to_arrow())
        given = {"key": key} | ({} if among is None else {"among": list(among)})
        return pl.DataFrame(cursor.sql(query, params=given))
