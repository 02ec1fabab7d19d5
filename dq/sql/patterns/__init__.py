"""Java regular expressions, run by Polars where it means the same and by `regex` otherwise."""

from dq.sql.patterns.java import PatternError
from dq.sql.patterns.matching import compile, full_match

__all__ = ["PatternError", "compile", "full_match"]
