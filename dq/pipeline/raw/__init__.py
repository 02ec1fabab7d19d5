"""A date's raw files: which they are, and whether they are ready, new or repeated."""
