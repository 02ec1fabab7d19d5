"""Iceberg tables. The modules here import pyiceberg, so call `require_extra` before any of them."""

import importlib.util

from dq.errors import ConfigError

SCHEME = "iceberg:"  # Before a table's name in the catalog, wherever a path may stand.


def require_extra(place: str) -> None:
    if not all(map(importlib.util.find_spec, ("pyiceberg", "sqlalchemy"))):
        raise ConfigError(f'{place}: Iceberg needs an extra: pip install "dq-gate[iceberg]"')
