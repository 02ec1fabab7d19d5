"""Turns the tests of a dbt model, or a data contract, into rules and settings."""

import os

from sqlglot import Dialect

from dq.config import document
from dq.core.errors import ConfigError
from dq.operations.importing import dbt, odcs
from dq.operations.importing.imported import Imported

MAX_BYTES = 5_000_000


def import_rules(path: str, model: str | None, key: list[str], dialect: str | None) -> Imported:
    """`key`, if there is one, stands in for the source's own."""
    if dialect and not Dialect.get(dialect):
        raise ConfigError(f'"{dialect}" is not a dialect; name one such as snowflake or postgres')
    if not os.path.isfile(path):
        raise ConfigError(f"{path}: no such file; name a dbt properties file or a data contract")
    if os.path.getsize(path) > MAX_BYTES:
        raise ConfigError(
            f"{path} has over {MAX_BYTES:,} bytes; put the model in a file of its own"
        )
    found = document.read(path, verbatim=True)
    keys = set(found.data) if isinstance(found.data, dict) else set()
    if "dataContractSpecification" in keys:
        raise ConfigError(f"{path} is not in the Open Data Contract Standard; export it as odcs")
    if keys & {"apiVersion", "kind"}:
        return odcs.read(found, model, key, dialect)
    if keys & set(dbt.KINDS) and "profile" not in keys:
        return dbt.read(found, model, key, dialect)
    kinds = "dbt properties (models, seeds or sources) nor a data contract (apiVersion)"
    raise ConfigError(f"{path} holds neither {kinds}")
