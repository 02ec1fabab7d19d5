"""Shortens the start of a process that is about to import Prefect."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and no garbage: spare them every collection, the exit's too."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
