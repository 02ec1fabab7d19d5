"""A dataset's schema versions, as the lake stores them."""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Literal
from uuid import UUID

from dq.core.records import FrozenRecord

if TYPE_CHECKING:
    import polars as pl

Mode = Literal[
    "BACKWARD", "BACKWARD_ALL", "FORWARD", "FORWARD_ALL", "FULL", "FULL_ALL", "NONE", "DISABLED"
]


class SchemaField(FrozenRecord):
    name: str
    type: str  # "null" until the column has held a value.
    required: bool
    # Optional to read, yet in every record written: an Avro field with a default.
    defaulted: bool = False
    # The type comes from a definition file, so it is a promise and not a guess.
    promised: bool = False
    # A definition's nested fields, which can be required or optional in their turn.
    fields: list["SchemaField"] = []
    # One of a union's types. A value fills only one such field of its struct.
    alternative: bool = False

    def __str__(self) -> str:
        from dq.ingest.types import type_label

        presence = "required" if self.required else "optional"
        return f'"{self.name}" ({type_label(self.type)}, {presence})'


class Definition(FrozenRecord):
    """A definition file, whole: the records that carry its id can be read with nothing else."""

    id: UUID  # From its content, so the same definition has the same id in any lake.
    format: Literal["avro", "json_schema", "protobuf"]
    text: str
    message: str = ""  # Protobuf: the record's message.
    compiled: str = ""  # Protobuf: the descriptors of the file and its imports, in base64.


class SchemaVersion(FrozenRecord):
    number: int
    fields: list[SchemaField]
    origin: str  # The date or the file that brought it.
    since: date | None = None  # Earlier dates answer to earlier versions.
    renamed: dict[str, str] = {}  # Old name to new, against the version before.
    definition: Definition | None = None  # None if a date's files brought it.

    def by_name(self) -> dict[str, SchemaField]:
        return {field.name: field for field in self.fields}

    def with_names(self, names: Mapping[str, str]) -> "SchemaVersion":
        fields: dict[str, SchemaField] = {}
        for field in self.fields:
            name = names.get(field.name, field.name)
            fields.setdefault(name, field.model_copy(update={"name": name}))
        return self.model_copy(update={"fields": list(fields.values())})


class Registry(FrozenRecord):
    versions: list[SchemaVersion] = []
    # What published dates have shown of each column's decimal mark, or order of day and month.
    notations: dict[str, list[str]] = {}
    # Of the dates that came late and precede version 1's: for each column, the first that had it,
    # and the last that was published without it.
    had_from: dict[str, date] = {}
    lacked_until: dict[str, date] = {}

    def history(self) -> list[SchemaVersion]:
        """Every version, oldest first, with its columns under the names that they have now."""
        history: list[SchemaVersion] = []
        for version in self.versions:
            if version.renamed:
                history = [earlier.with_names(version.renamed) for earlier in history]
            history.append(version)
        return history

    def definitions(self) -> dict[UUID, tuple[int, Definition]]:
        """By id, each with the number of the last version that has it."""
        return {v.definition.id: (v.number, v.definition) for v in self.versions if v.definition}

    def stored_types(self) -> dict[str, "pl.DataType"]:
        """Every column ever registered, at its widest type, in first-seen order."""
        from dq.ingest.types import parse_type, widened

        types: dict[str, pl.DataType] = {}
        for field in (field for version in self.history() for field in version.fields):
            dtype = parse_type(field.type)
            # Only a declaration can bring a type that does not hold the earlier one.
            types[field.name] = widened(types.get(field.name, dtype), dtype) or dtype
        return types

    def renames(self) -> dict[str, str]:
        """Former names, and what each is now. Curated renames those that it still has."""
        names: dict[str, str] = {}
        for version in self.versions:
            names = {old: version.renamed.get(new, new) for old, new in names.items()}
            names |= version.renamed
            for field in version.fields:  # A name that is in use again is no longer a former one.
                names.pop(field.name, None)
        return names

    def adding(
        self,
        fields: list[SchemaField],
        origin: str,
        since: date | None = None,
        renamed: Mapping[str, str] | None = None,
        definition: Definition | None = None,
    ) -> "Registry":
        version = SchemaVersion(
            number=len(self.versions) + 1,
            fields=fields,
            origin=origin,
            since=since,
            renamed=dict(renamed or {}),
            definition=definition,
        )
        return self.but(versions=[*self.versions, version])
