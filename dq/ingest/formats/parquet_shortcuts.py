"""Which columns of a Parquet file can be read as codes, and which need not be read at all."""

from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from dq import storage
from dq.columns import column
from dq.storage import FileInfo

SAMPLE, FEW_IN_SAMPLE = 2000, 500
MOST_CODES = 20_000
TRIES = 3


@dataclass
class Shortcuts:
    coded: set[str] = field(default_factory=set)
    complete: set[str] = field(default_factory=set)

    def expression(self, name: str) -> pl.Expr:
        if name not in self.coded:
            return column(name)
        # Polars then keeps the file's dictionary. The categories go when the batch does.
        return column(name).cast(pl.Categorical(pl.Categories.random()))

    def learn_from(self, frame: pl.DataFrame) -> None:
        """The first rows can mislead, and many codes cost more than their text."""
        for name, dtype in frame.schema.items():
            coded = name in self.coded and isinstance(dtype, pl.Categorical)
            if coded and len(dtype.categories.to_series()) > MOST_CODES:  # type: ignore[attr-defined]
                self.coded.discard(name)


@lru_cache(maxsize=64)
def shortcuts_for(file: FileInfo, texts: tuple[str, ...], others: tuple[str, ...]) -> Shortcuts:
    """Codes are wanted for the `texts`, and of the `others` only where they are NULL."""
    scan = storage.scan_parquet(storage.at(file.url).local_copy(file))
    sample = scan.select(map(column, [*texts, *others])).head(SAMPLE).collect()
    found = {values.name: values.alias("value") for values in sample}
    return Shortcuts(
        {name for name in texts if found[name].n_unique() <= FEW_IN_SAMPLE},
        _complete(scan, [name for name in others if not found[name].has_nulls()]),
    )


def _complete(scan: pl.LazyFrame, names: list[str]) -> set[str]:
    """Those without a NULL. Polars skips the row groups whose statistics count none."""
    for _ in range(TRIES):
        if not names:
            break
        nulls = [column(name).is_null() for name in names]
        found = scan.filter(pl.any_horizontal(nulls)).select(nulls).head(SAMPLE).collect()
        if found.is_empty():
            return set(names)
        names = [values.name for values in found if not values.any()]
    return set()
