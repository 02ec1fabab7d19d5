"""The whole fields of records that are kept as text: cells, JSON's values, or parts of a line."""

import base64
import json
import re
from collections.abc import Collection
from contextlib import suppress

import polars as pl

ESCAPE = re.compile(r"(\\u[0-9a-fA-F]{4}|\\[\"/\\])+")
JSON_VALUE = r'"(?:[^"\\]|\\.)*"|[-+.\w]+'
# Beside a separator or a quote, but not within a time such as 10:42.
BOUNDARY = re.compile(r"""^|$|(?<=[\s,;|"'{\[\x01])|(?=[\s,;|"'}\]\x01])|(?<=[^\d]:)""")
SEPARATOR = re.compile(r"""[\t\n,;|"\x01]""")
SHORTEST_ANYWHERE = 8  # A shorter value could stand among bytes by chance.
FIELDS = pl.DataFrame(schema={"row": pl.UInt32, "text": pl.String})


def numbered(texts: pl.Series) -> pl.DataFrame:
    """`row` and `text`, as all functions here give them."""
    return texts.to_frame("text").with_row_index("row").drop_nulls()


def json_in(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells that begin as an object or an array does."""
    return _stacked(cells).filter(pl.col("text").str.contains(r"^\s*[{\[]")).collect()


def in_cells(cells: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([_stacked(cells).collect(), members(json_in(cells))])


def _stacked(cells: pl.DataFrame) -> pl.LazyFrame:
    plain = pl.DataFrame([values.alias(str(n)) for n, values in enumerate(cells)]).lazy()
    return plain.with_row_index("row").unpivot(index="row").select("row", text="value").drop_nulls()


def members(cells: pl.DataFrame, names: Collection[str] | None = None) -> pl.DataFrame:
    """The plain values at any depth of some JSON, or those under these names. It may be broken."""
    if cells.is_empty():
        return FIELDS
    name = "" if names is None else f'(?i)"(?:{"|".join(map(pl.escape_regex, names))})": ?'
    pattern, text = f"{name}({JSON_VALUE})", pl.col("text")
    found = cells.with_columns(text.str.extract_all(pattern)).explode("text").drop_nulls()
    value = text.str.extract(pattern)
    unquoted = pl.format('{{"v":{}}}', value).str.json_path_match("$.v")
    return found.with_columns(
        text=pl.when(value.str.starts_with('"')).then(unquoted).otherwise(value)
    )


def in_unparsed(records: pl.Series, lengths: Collection[int]) -> pl.DataFrame:
    """Nothing tells where a field ends, so every run of these lengths between separators is one."""
    if not records.count():
        return FIELDS
    found = [(row, t) for row, text in numbered(records).iter_rows() for t in _runs(text, lengths)]
    return pl.DataFrame(found, FIELDS.schema, orient="row")


def _runs(record: str, lengths: Collection[int]) -> set[str]:
    found = set(SEPARATOR.split(record))
    for text in {record, ESCAPE.sub(_unescaped, record), record.replace('""', '"')}:
        ends = {boundary.start() for boundary in BOUNDARY.finditer(text)}
        found |= {text[start : start + n] for start in ends for n in lengths if start + n in ends}
    for line in record.splitlines():  # `dq land` keeps bytes in base64.
        with suppress(ValueError):
            text = base64.b64decode(line, validate=True).decode(errors="replace")
            long = [n for n in lengths if n >= SHORTEST_ANYWHERE]
            found |= {text[start : start + n] for start in range(len(text)) for n in long}
    return found


def _unescaped(escapes: re.Match[str]) -> str:
    return json.loads(f'"{escapes[0]}"').encode(errors="replace").decode()
