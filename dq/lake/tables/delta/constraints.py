"""A Delta table's schema, with what its owner has added: comments and constraints."""

import functools
import json
import re
import tempfile
from collections.abc import Mapping
from typing import Any

import polars as pl
from deltalake import DeltaTable, Schema, write_deltalake

from dq.core.errors import DataFault, StorageError
from dq.lake.tables.table import Files, Types

CONSTRAINT = "delta.constraints."
CHECKED_METADATA = ("delta.invariants", "delta.generationExpression")


@functools.lru_cache(maxsize=32)
def types_of(schema_json: str, partition: str) -> Types:
    schema = pl.Schema(Schema.from_json(schema_json).to_arrow())
    return {name: dtype for name, dtype in schema.items() if name != partition}


def schema_of(types: Types, partition: str) -> Schema:
    return Schema.from_arrow(pl.Schema({**types, partition: pl.String()}))


def annotated(schema: Schema, like: Schema, renames: Mapping[str, str]) -> Schema:
    """`schema`, with the comments and NOT NULLs that its columns have in `like`."""
    new, old = json.loads(schema.to_json()), json.loads(like.to_json())
    for field in old["fields"]:
        field["name"] = renames.get(field["name"], field["name"])
    _annotate(new, old)
    return Schema.from_json(json.dumps(new))


def _annotate(new: Any, old: Any) -> None:
    if not (isinstance(new, dict) and isinstance(old, dict)):
        return
    _annotate(new.get("elementType"), old.get("elementType"))
    earlier = {field["name"]: field for field in old.get("fields", ())}
    for field in new.get("fields", ()):
        if before := earlier.get(field["name"]):
            field["metadata"], field["nullable"] = before["metadata"], before["nullable"]
            _annotate(field["type"], before["type"])


def require_constraints(url: str, table: DeltaTable, schema: Schema, files: Files) -> None:
    """deltalake checks only rows that it writes itself, so these go to a scratch table."""
    metadata = table.metadata()
    settings = metadata.configuration.items()
    checks = {n.removeprefix(CONSTRAINT): sql for n, sql in settings if n.startswith(CONSTRAINT)}
    fields = schema.fields
    if not checks and all(
        f.nullable and f.metadata.keys().isdisjoint(CHECKED_METADATA) for f in fields
    ):
        return
    [partition] = metadata.partition_columns
    empty = pl.DataFrame(schema=pl.Schema(schema.to_arrow()))
    with tempfile.TemporaryDirectory(prefix="dq-") as folder:
        try:
            scratch = DeltaTable.create(folder, schema)
            if checks:
                scratch.alter.add_constraint(checks)
        except Exception as error:
            raise StorageError(
                f"{url}: its constraints cannot be checked on the new columns "
                f"({str(error).splitlines()[0]}); drop or rewrite the constraint"
            ) from None
        for file in files:
            rows = file.read().with_columns(pl.lit(file.date).alias(partition))
            try:
                write_deltalake(scratch, pl.concat([empty, rows], how="diagonal"), mode="append")
            except Exception as error:  # Its text goes on to quote the rows.
                if not re.search("invalid data|non-nullable", str(error), re.IGNORECASE):
                    raise StorageError(f"{url}: its constraints cannot be checked") from None
                named = [f"{n} ({sql})" for n, sql in checks.items() if f"`{n}`" in str(error)]
                raise DataFault(
                    f"{url}: some rows break its constraint {', '.join(named) or 'on a column'}; "
                    "add a rule that quarantines them, or drop the constraint"
                ) from None
