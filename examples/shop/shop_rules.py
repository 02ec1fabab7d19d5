"""The shop's own rule types."""

import polars as pl

import dq


@dq.rule_type
def is_ean(code: pl.Expr) -> pl.Expr:
    """Thirteen digits, of which the last checks the others."""
    digits = (code.str.slice(at, 1).cast(pl.Int32, strict=False) for at in range(13))
    weighted = pl.sum_horizontal(digit * (3 if at % 2 else 1) for at, digit in enumerate(digits))
    return code.str.contains("^[0-9]{13}$") & (weighted % 10 == 0)
