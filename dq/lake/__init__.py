"""Curated, quarantine, versions and the ledger. Nothing else writes rows."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq.lake.lake import Lake

__all__ = ["Lake"]


def __getattr__(name: str) -> Any:
    """Reading the ledger alone should not load Polars and deltalake."""
    if name != "Lake":
        raise AttributeError(name)
    from dq.lake.lake import Lake

    return Lake
