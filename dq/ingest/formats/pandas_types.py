"""pandas' periods and intervals, as the text that pandas shows for them.

Arrow stores a period as a count since 1970, and an interval without saying which end it includes.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from dq.core.dtypes import leaves
from dq.ingest.files.suffixes import unsupported
from dq.ingest.raw import VALUE, RawTable, Records, changed
from dq.ingest.types import field_types


def as_text(table: RawTable) -> RawTable:
    dtypes = {
        name: _pandas_dtype(f'{table.url or "the frame"}, column "{name}"', dtype)
        for name, dtype in table.schema.items()
        if dtype and any(map(_is_from_pandas, leaves(dtype)))
    }
    if not dtypes:
        return table
    schema = {**table.schema, **dict.fromkeys(dtypes, pl.String())}
    return replace(table, schema=schema, pieces=changed(table.pieces, partial(_shown, dtypes)))


def _shown(dtypes: Mapping[str, Any], records: Records) -> Records:
    import pandas as pd

    from dq.ingest.formats.frames import from_pandas

    def text(values: pl.Series) -> pl.Series:
        stored = values.alias(VALUE).ext.storage().to_arrow()
        return from_pandas(pd.Series(dtypes[values.name].__from_arrow__(stored))).alias(values.name)

    return records.with_columns(text(values) for values in records.frame if values.name in dtypes)


def _is_from_pandas(dtype: pl.DataType) -> bool:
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
