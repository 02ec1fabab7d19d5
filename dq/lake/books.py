"""What is derived from the ledger, and is brought up to date whenever a command has written."""

from contextlib import suppress

from dq import storage
from dq.core.errors import DqError
from dq.lake import quality
from dq.lake.lake import Lake


def keep_books(lake: Lake) -> None:
    quality.catch_up(lake)
    if storage.is_remote(lake.dataset.lake):
        with suppress(DqError):  # Asked now, while the tables are open, to spare the next run.
            lake.require_in_step()
            lake.require_same_key()
        lake.ledger.save_index()
