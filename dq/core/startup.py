"""Shortens the start of a process that is about to import Polars or Prefect."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and no garbage: spare them every collection, the exit's too."""
    gc.disable()
    loaded = len(sys.modules)
    try:
        yield
    finally:
        if len(sys.modules) > loaded:
            gc.freeze()
        gc.enable()
