"""Java regular expressions, run by Polars where it means the same and by `regex` otherwise."""

from dq.sql.patterns.matching import compile, full_match
from dq.sql.patterns.syntax import PatternError

__all__ = ["PatternError", "compile", "full_match"]
