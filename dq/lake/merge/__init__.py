"""Plans which files curated and versions gain and lose. Start at `strategy.py`."""
