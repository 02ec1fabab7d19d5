"""Every record with its outcome and its line, for those who will look it up in its file."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import polars as pl

from dq.api.places import Locator
from dq.core.source import Batch, Source
from dq.engine.judged import TEXTS
from dq.engine.outcomes import FAIL, PASS, REASONS, RESULT, SKIP

LINE, FILE, RECORD = "_dq_line", "_dq_source_file", "_dq_record"


def located(
    source: Source, judged: Iterable[tuple[Batch, pl.DataFrame]], has_rejects: bool
) -> Iterator[pl.DataFrame]:
    """Each batch's rows, with its unparsed records in their places among them."""
    several = len(source.files) > 1 or any(len(each) > 1 for each in source.numberings.values())

    @lru_cache(maxsize=1)  # A file's batches follow each other.
    def locator(url: str) -> Locator:
        return Locator(url, source.numberings.get(url, ()))

    for batch, rows in judged:
        rows = rows.with_columns(batch.numbered().cast(pl.Int64).alias(LINE))
        if has_rejects:
            rows = rows.with_columns(pl.lit(None, pl.String).alias(RECORD))
        if batch.rejects is not None:
            unparsed = _as_failed(batch.rejects, REASONS in rows.columns)
            rows = pl.concat([rows, unparsed], how="diagonal").sort(LINE)
        start, found = 0, []
        for url, count in batch.records_by_file().items():
            found.append(locator(url).find(rows[LINE].slice(start, count)))
            start += count
        places = pl.concat(found)
        yield rows.with_columns(places["line"].alias(LINE), *[places["file"].alias(FILE)] * several)


def _as_failed(rejects: pl.DataFrame, with_reasons: bool) -> pl.DataFrame:
    why, none = pl.concat_list("reason"), pl.lit([], TEXTS)
    columns = {LINE: pl.col("position"), RECORD: pl.col("text"), RESULT: pl.lit("Failed")}
    columns |= {PASS: none, FAIL: why, SKIP: none} | ({REASONS: why} if with_reasons else {})
    return rejects.select(**columns)
