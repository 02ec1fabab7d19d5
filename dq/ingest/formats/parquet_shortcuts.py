"""Which columns of a Parquet file are worth reading as codes."""

from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from dq import storage
from dq.columns import column
from dq.storage import FileInfo

SAMPLE, FEW_IN_SAMPLE = 2000, 500
MOST_CODES = 20_000


@dataclass
class Shortcuts:
    coded: set[str] = field(default_factory=set)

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
def shortcuts_for(file: FileInfo, texts: tuple[str, ...]) -> Shortcuts:
    scan = storage.scan_parquet(storage.at(file.url).local_copy(file))
    sample = scan.select(map(column, texts)).head(SAMPLE).collect()
    return Shortcuts({v.name for v in sample if v.alias("value").n_unique() <= FEW_IN_SAMPLE})
