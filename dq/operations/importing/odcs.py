"""An Open Data Contract Standard file: one table's types, keys, options and relationships."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from open_data_contract_standard.model import (
    OpenDataContractStandard,
    Relationship,
    SchemaObject,
    SchemaProperty,
)
from pydantic import BaseModel, ValidationError
from sqlglot import Dialect

from dq.config.document import Document, Place
from dq.core.errors import ConfigError
from dq.operations.importing import odcs_options, odcs_quality
from dq.operations.importing.equivalents import ONE_ITEM, Rules, Scope
from dq.operations.importing.imported import Imported, NoEqual, choose_model, line_of
from dq.operations.importing.warehouse_sql import Value

DIALECTS = {"postgresql": "postgres", "sqlserver": "tsql", "synapse": "tsql"}


def read(document: Document, wanted: str | None, key: list[str], dialect: str | None) -> Imported:
    contract = _validated(document)
    tables = contract.schema_ or []
    physical = {table.physicalName: table.name for table in tables if table.physicalName}
    names = [table.name or "" for table in tables]
    index = choose_model(
        names, wanted if wanted in names else physical.get(wanted or "", wanted), document.path
    )
    model = Imported(
        names[index], key or _primary_key(tables[index]), dialect or _dialect(contract)
    )
    _Table(document, model, tables[index], tables).add(("schema", index))
    for position, promise in enumerate(contract.slaProperties or []):
        line = line_of(document, ("slaProperties", position))
        model.skip(line, f"the service level {promise.property}", "see `ready` and `retention`")
    return model


def _validated(document: Document) -> OpenDataContractStandard:
    if not str(document.data.get("apiVersion")).startswith("v3"):
        place = document.locate(("apiVersion",))
        raise ConfigError(f"{place}: dq reads version 3 of the standard; set apiVersion to v3.x.y")
    parts = ("schema", "servers", "slaProperties")
    try:
        return OpenDataContractStandard.model_validate({n: document.data.get(n) for n in parts})
    except ValidationError as error:
        first = error.errors()[0]
        place = document.locate(first["loc"])
        raise ConfigError(f"{place}: not what the standard allows: {first['msg']}") from None


def _dialect(contract: OpenDataContractStandard) -> str | None:
    kinds = {DIALECTS.get(each.type or "", each.type) for each in contract.servers or []}
    kind = kinds.pop() if len(kinds) == 1 else None
    return kind if kind and Dialect.get(kind) else None


def _column(field: SchemaProperty) -> str:
    return field.physicalName or field.name or ""


def _primary_key(table: SchemaObject) -> list[str]:
    fields = [field for field in table.properties or [] if field.primaryKey]
    return [_column(f) for f in sorted(fields, key=lambda field: field.primaryKeyPosition or 0)]


@dataclass
class _Table:
    document: Document
    model: Imported
    own: SchemaObject
    tables: list[SchemaObject]

    def add(self, place: Place) -> None:
        scope, table = Scope(self.model), self.own
        for index, field in enumerate(table.properties or []):
            self._column(field, (*place, "properties", index))
        if key := [Value.named(name) for name in _primary_key(table)]:
            self._add(place, "the primary key", partial(scope.unique, key))
        self._shared(scope, table, None, "", place)

    def _column(self, field: SchemaProperty, place: Place) -> None:
        name, before = self._name(field, place), self.model.translated
        if kind := odcs_options.column_type(field, self.model.dialect):
            self.model.columns[name] = kind
        elif declared := field.logicalType or field.physicalType:
            self._skip(place, f"the type {declared} of {name}", "declare a type under `columns`")
        scope, value = Scope(self.model), Value.named(name)
        self._property(scope, field, value, name, place)
        if self.model.translated == before:  # Any other rule needs the column too.
            self._add(place, f"the presence of {name}", partial(scope.exists, value))

    def _property(
        self, scope: Scope, field: SchemaProperty, value: Value, path: str, place: Place
    ) -> None:
        for at, test, translate in _demands(scope, field, value):
            self._add((*place, *at), f"{test} on {path}", translate)
        self._shared(scope, field, value, f" on {path}", place)
        inside = scope.only(f"{value.sql} is not null")  # An absent object lacks no field.
        for index, child in enumerate(field.properties or []):
            name = self._name(child, at := (*place, "properties", index))
            self._property(inside, child, value.field(name), f"{path}.{name}", at)
        if field.items:
            each, item = scope.items_of(value)
            self._property(each, field.items, item, f"{path}[]", (*place, "items"))
        if field.map:
            written = _json(self._written(place)["map"])
            self._skip((*place, "map"), f"the map {path} {written}", "rules cannot look into maps")

    def _name(self, field: SchemaProperty, place: Place) -> str:
        if not (name := _column(field)):
            raise ConfigError(f"{self.document.locate(place)}: a property needs a name")
        return name

    def _shared(
        self,
        scope: Scope,
        owner: SchemaObject | SchemaProperty,
        value: Value | None,
        on: str,
        place: Place,
    ) -> None:
        """What a table and a property can both have."""
        self._unknown_keys(owner, place)
        for index, link in enumerate(owner.relationships or []):
            translate = partial(self._relationship, scope, link, value)
            self._add((*place, "relationships", index), f"relationship to {link.to}{on}", translate)
        for index, quality in enumerate(owner.quality or []):
            written = self._written(at := (*place, "quality", index))
            label = quality.name or quality.metric or quality.rule or quality.type or "text"
            translate = partial(odcs_quality.rules, scope, written, value, self.own, self.tables)
            line = line_of(self.document, at)
            self.model.add(line, f"quality {label}{on}", translate, f" {_json(written)}")

    def _relationship(self, scope: Scope, link: Relationship, value: Value | None) -> Rules:
        theirs = [self._target(text) for text in _listed(link.to)]
        ours = [value] if value else [self._target(text)[1] for text in _listed(link.from_)]
        names = {name for name, _ in theirs}
        if link.type not in (None, "foreignKey") or len(names) != 1 or len(ours) != len(theirs):
            raise NoEqual("it is not a foreign key from columns to as many of one table")
        if not all(each.column for each in ours):
            raise NoEqual(ONE_ITEM)
        other = None if (name := names.pop()) == self.model.name else name
        return scope.found_in(ours, other, [column for _, column in theirs])

    def _target(self, text: str) -> tuple[str, Value]:
        """From `table.column` or `schema/table_id/properties/column_id`."""
        match text.strip("/").split("/") if "/" in text else text.split("."):
            case ["schema", name, "properties", column] | [name, column] if "#" not in text:
                pass
            case [column]:
                name = self.model.name
            case _:
                raise NoEqual("it points into another contract, or into an object")
        for table in self.tables:
            if table.name and name in (table.name, table.id):
                named = (_column(f) for f in table.properties or [] if column in (f.name, f.id))
                return table.name, Value.named(next(named, column))
        return name, Value.named(column)

    def _unknown_keys(self, owner: BaseModel, place: Place) -> None:
        """The standard's model passes over them, and a misspelt `required` would be lost."""
        for key in self._written(place):
            if key not in type(owner).model_fields:
                self._skip((*place, key), key, "the standard has no such key here")

    def _written(self, place: Place) -> dict[str, Any]:
        found = self.document.data
        for step in place:
            found = found[step]
        return found

    def _add(self, place: Place, test: str, translate: Callable[[], Rules]) -> None:
        self.model.add(line_of(self.document, place), test, translate)

    def _skip(self, place: Place, test: str, reason: str) -> None:
        self.model.skip(line_of(self.document, place), test, reason)


def _demands(
    scope: Scope, field: SchemaProperty, value: Value
) -> Iterator[tuple[Place, str, Callable[[], Rules]]]:
    if field.required or field.primaryKey:
        word = "required" if field.required else "primaryKey"
        yield (word,), word, partial(scope.complete, value)
    if field.unique:
        yield ("unique",), "unique", partial(scope.unique, [value])
    if field.enum:
        listed = [each.value for each in field.enum]
        yield ("enum",), "enum", partial(odcs_options.rules, scope, value, "enum", listed)
    for option, given in odcs_options.of(field).items():
        translate = partial(odcs_options.rules, scope, value, option, given)
        yield ("logicalTypeOptions", option), f"{option} {given}", translate


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
