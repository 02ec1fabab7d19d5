"""A data-quality gate for data lakes."""
