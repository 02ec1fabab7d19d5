"""Iceberg tables. The modules here import pyiceberg, so call `require_extra` before any of them."""

import importlib.util

from dq import storage
from dq.core.errors import ConfigError

SCHEME = "iceberg:"  # Before a table's name in the catalog, wherever a path may stand.
METADATA_FILE = ".metadata.json"


def is_iceberg(given: str) -> bool:
    """Whether this is a table's name in a catalog, its metadata file or its folder."""
    if given.startswith(SCHEME) or given.endswith(METADATA_FILE):
        return True
    names = storage.at(given).children(storage.join(given, "metadata"))
    return any(name.endswith(METADATA_FILE) for name in names)


def require_extra(place: str) -> None:
    if not all(map(importlib.util.find_spec, ("pyiceberg", "sqlalchemy"))):
        raise ConfigError(f'{place}: Iceberg needs an extra: pip install "dq-gate[iceberg]"')
