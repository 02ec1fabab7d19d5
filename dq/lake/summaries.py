"""What is derived from the ledger: the quality tables, and its cache."""

from contextlib import suppress

from dq.core.errors import DqError
from dq.lake import quality
from dq.lake.lake import Lake


def summarise(lake: Lake, has_written: bool = True) -> None:
    quality.catch_up(lake)
    if has_written:
        with suppress(DqError):  # Asked now, while the tables are open, to spare the next run.
            lake.require_in_step(opening=True)
            lake.require_same_key()
    lake.ledger.save_cache()
