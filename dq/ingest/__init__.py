"""Finds a date's files, reads them and conforms them to the schema."""

# ruff: noqa: F401
import importlib
from typing import TYPE_CHECKING, Any

from dq.ingest.files.suffixes import is_hidden
from dq.ingest.options import ColumnSpec, Corrections, CsvOptions, JsonOptions, ReadOptions

if TYPE_CHECKING:
    from dq.ingest.opening import column_names, open_data, open_files, read_once
    from dq.ingest.values.render import as_text

# These import Polars, which commands that read no data should not wait for.
_LAZY = dict.fromkeys(["column_names", "open_data", "open_files", "read_once"], "opening")
_LAZY["as_text"] = "values.render"


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
