"""Which columns of fractions are amounts of money, and so are better stored as decimals."""

import re
from dataclasses import dataclass

import polars as pl

from dq.operations.recommend.personal import words_of

_NAMES = re.compile(
    "(?:amount|amt|balance|bill|budget|charge|cost|credit|debit|discount|fare|fee|gross|income|net"
    "|paid|pay|payment|price|profit|refund|revenue|salary|sale|spend|subtotal|tax|tip|total|vat"
    "|eur|gbp|usd)s?"
)
_SCALES = (2, 4)
_PRECISION, _LARGEST = 18, 1e12


@dataclass
class Places:
    """What a column's doubles have shown so far."""

    scales: tuple[int, ...] = _SCALES  # Those that hold every value.
    always_cents: bool = True  # Each was written with two places, as in 2.50.

    def add(self, values: pl.Series, text: pl.Series | None) -> None:
        values = values.alias("value")
        small = (values.abs() < _LARGEST).all()
        self.scales = tuple(n for n in self.scales if small and (values.round(n) == values).all())
        if self.always_cents:
            written = (values if text is None else text.alias("value")).cast(pl.String)
            self.always_cents = written.str.contains(r"[.,][0-9]{2}[^0-9]*$").all()

    def decimal(self, name: str) -> pl.Decimal | None:
        """None for a measurement, which a later date may give with more places."""
        named = any(map(_NAMES.fullmatch, words_of(name)))
        if self.scales and (named or self.always_cents):
            return pl.Decimal(_PRECISION, self.scales[0])
        return None
