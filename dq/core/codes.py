"""Text that was read as codes into a dictionary: see `Shortcut.CODES`."""

import polars as pl


def decoded(values: pl.Series) -> pl.Series:
    """Plain text again, faster than by a cast. Any other series is returned as it is."""
    if not isinstance(values.dtype, pl.Categorical):
        return values
    texts = values.dtype.categories.to_series().alias(values.name)
    return texts.gather(values.to_physical())
