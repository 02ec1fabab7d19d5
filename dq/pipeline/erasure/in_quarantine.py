"""The traces in quarantine, whose records are text and must first be read again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from dq.core.batching import gathered
from dq.core.executor import in_threads
from dq.lake import Lake, quarantine
from dq.lake.quarantine import DATE, STATUS, cells_of
from dq.lake.tables.table import DataFile
from dq.pipeline.erasure.matcher import Erased, Traces
from dq.pipeline.erasure.scrubbing import SCRUBBED, lines_of, scrubbed, without_quotations
from dq.pipeline.rows.quarantined import read_again, under_present_names

ROWS_AT_ONCE = 200_000  # Small files are read together, since typing them is most of their cost.


@dataclass(frozen=True)
class Touched:
    """The rows of a file of quarantine that change."""

    erased: pl.Series
    blanked: pl.Series
    scrubbed: pl.DataFrame  # As those that are not erased become.
    positions: pl.Series  # Of those.

    def applied_to(self, rows: pl.DataFrame) -> pl.DataFrame:
        others = ~pl.int_range(rows.height, eager=True).is_in(self.positions.implode())
        left = quarantine.erased(rows.filter(others), self.erased.filter(others))
        return pl.concat([left, self.scrubbed], how="diagonal")


def traces_of(lake: Lake, erased: Erased, records: pl.DataFrame) -> tuple[Traces, list[str]]:
    """`records` have DATE and RECORD. Also gives the names that `select` makes of them."""
    partitions = records[DATE].unique().to_list()
    records = under_present_names(records.lazy(), lake, partitions).collect()
    rows = read_again(lake, records, erased.wanted())
    selected = list(lake.registry().stored_types())
    rows = rows.with_columns(pl.lit(None).alias(n) for n in selected if n not in rows.columns)
    return erased.traces(rows, cells_of(records), lines_of(records), {}), selected


def in_quarantine(
    lake: Lake, erased: Erased, also: Mapping[str, pl.Expr]
) -> Mapping[DataFile, Touched]:
    """`also` has, by date, the places of other rows to erase."""
    found = {}
    for files in gathered(lake.quarantine.table.files(), lambda file: file.rows, ROWS_AT_ONCE):
        parts = in_threads(DataFile.read, files)
        dates = pl.Series(DATE, [f.partition for f in files]).repeat_by(pl.Series(map(len, parts)))
        records = pl.concat(parts, how="diagonal", rechunk=True).with_columns(dates.explode())
        traces, selected = traces_of(lake, erased, records)
        hits, start = (traces.erased | traces.scrubbed).to_list(), 0
        for file, rows in zip(files, parts, strict=True):
            if any(hits[start : start + rows.height]) or file.partition in also:
                own = Traces(*(mask.slice(start, rows.height) for mask in vars(traces).values()))
                if (places := also.get(file.partition)) is not None:
                    own = replace(own, erased=own.erased | rows.select(places).to_series())
                after = scrubbed(erased, rows, own, selected)
                differs = after.drop(SCRUBBED).to_struct().ne_missing(rows.to_struct())
                changed, gone = differs & ~own.erased, own.erased & (rows[STATUS] != "erased")
                if (changed | gone).any():
                    left = without_quotations(after.filter(changed))
                    found[file] = Touched(gone, own.blanked, left, changed.arg_true())
            start += rows.height
    return found
