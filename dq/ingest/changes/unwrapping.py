"""What the tools' readers of JSON share: rows are parsed apart from the messages around them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.changes import OWN
from dq.ingest.json.json_reader import Parse
from dq.ingest.raw import REJECTS, Records


def rows_of(
    lines: pl.DataFrame, parts: pl.DataFrame, parse: Parse
) -> Iterator[tuple[Records, pl.Series]]:
    """The `row` of each of the `parts`, with the indices of those that could be parsed.

    Each part has the `index` of its line. A reject is its whole line.
    """
    own = lines[parts["index"]]
    for records in parse(own.with_columns(line=parts["row"].replace("null", "{}"))):
        if (rejects := records.rejects) is not None:
            whole = own["line"].gather(own["position"].search_sorted(rejects["position"]))
            records = replace(records, rejects=rejects.with_columns(text=whole))
        yield records, own["position"].search_sorted(records.numbered())


def rejected(lines: pl.DataFrame, problems: Mapping[int, str]) -> Iterator[Records]:
    if problems:
        found = lines[sorted(problems)].with_columns(
            problem=pl.Series([problems[index] for index in sorted(problems)])
        )
        reason = pl.format("record {} {}", "position", "problem")
        rejects = found.select("position", text="line", reason=reason).cast(REJECTS)
        yield Records(pl.DataFrame(), rejects["position"].clear(), rejects)


def with_own(url: str, records: Records, own: pl.DataFrame) -> Records:
    require_free_names(url, records.frame.columns)
    return records.with_columns(own)


def require_free_names(url: str, names: list[str]) -> None:
    for name in set(names).intersection(OWN):
        raise DataFault(f'{url}: its rows have a column "{name}", a name that `changes` needs')
