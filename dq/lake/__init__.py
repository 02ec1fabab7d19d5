"""Curated, quarantine, versions and the ledger. Nothing else writes rows."""

from dq.lake.lake import Lake

__all__ = ["Lake"]
