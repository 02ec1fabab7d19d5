"""Which columns of a Parquet file are worth reading as codes."""

from dataclasses import dataclass, field

import polars as pl

from dq.core.columns import column

SAMPLE, FEW_IN_SAMPLE = 2000, 500
MOST_CODES = 20_000


@dataclass
class Shortcuts:
    """One file's, shared by its pieces."""

    sampled: set[str] = field(default_factory=set)
    coded: set[str] = field(default_factory=set)

    def consider(self, scan: pl.LazyFrame, texts: set[str]) -> None:
        if unseen := texts - self.sampled:
            sample = scan.select(map(column, unseen)).head(SAMPLE).collect()
            self.coded |= {v.name for v in sample if v.alias("value").n_unique() <= FEW_IN_SAMPLE}
            self.sampled |= unseen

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
