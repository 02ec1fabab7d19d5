"""pandas' periods and intervals, as the text that pandas shows for them.

Arrow stores a period as a count since 1970, and an interval without saying which end it includes.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from dq.ingest.files.suffixes import unsupported
from dq.ingest.formats.frames import from_pandas
from dq.ingest.raw import VALUE, Piece, RawTable, Records, Wanted, frame_of
from dq.ingest.types import field_types, item_type


@dataclass(frozen=True)
class AsText:
    piece: Piece
    dtypes: Mapping[str, Any]  # pandas' own, by column.

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        for records in self.piece.read(wanted):
            columns = [self._text(c) if c.name in self.dtypes else c for c in records.frame]
            yield replace(records, frame=frame_of(columns, records.frame.height))

    def _text(self, values: pl.Series) -> pl.Series:
        import pandas as pd

        stored = values.alias(VALUE).ext.storage().to_arrow()
        restored = self.dtypes[values.name].__from_arrow__(stored)
        return from_pandas(pd.Series(restored)).alias(values.name)


def as_text(table: RawTable) -> RawTable:
    dtypes = {
        name: _pandas_dtype(f'{table.url or "the frame"}, column "{name}"', dtype)
        for name, dtype in table.schema.items()
        if _is_from_pandas(dtype)
    }
    if not dtypes:
        return table
    schema = {**table.schema, **dict.fromkeys(dtypes, pl.String())}
    return replace(table, schema=schema, pieces=[AsText(piece, dtypes) for piece in table.pieces])


def _is_from_pandas(dtype: pl.DataType | None) -> bool:
    if isinstance(dtype, pl.List | pl.Array):
        return _is_from_pandas(item_type(dtype))
    if isinstance(dtype, pl.Struct):
        return any(map(_is_from_pandas, field_types(dtype).values()))
    return isinstance(dtype, pl.BaseExtension) and dtype.ext_name().startswith("pandas.")


def _pandas_dtype(place: str, dtype: Any) -> Any:
    import pandas as pd

    try:
        match dtype.ext_name(), json.loads(dtype.ext_metadata()):
            case "pandas.period", {"freq": freq}:
                return pd.PeriodDtype(freq)
            case "pandas.interval", {"closed": closed}:
                ends = pl.Series(dtype=field_types(dtype.ext_storage())["left"]).to_pandas()
                return pd.IntervalDtype(ends.dtype, closed)
    except (AttributeError, KeyError, TypeError, ValueError):  # Nested, or of another version.
        pass
    raise unsupported(place, "this pandas type is", "export the column as text")
