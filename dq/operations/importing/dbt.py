"""A dbt properties file: where its tests stand, and how they are configured."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from dq.config.document import Document, Place
from dq.core.errors import ConfigError
from dq.operations.importing import warehouse_sql
from dq.operations.importing.dbt_tests import RELATION, TESTS, of_type, table_of
from dq.operations.importing.equivalents import Rules, Scope
from dq.operations.importing.imported import Imported, NoEqual, choose_model, line_of
from dq.operations.importing.warehouse_sql import PATH, Value

KINDS = ("models", "seeds", "snapshots", "sources")
# A test's settings, which the old spelling has among its arguments.
DECISIVE = ("severity", "where", "enabled", "error_if", "warn_if", "fail_calc")
HARMLESS = ("name", "description", "tags", "meta", "limit", "database", "schema", "alias")
SETTINGS = (*DECISIVE, *HARMLESS, "store_failures", "store_failures_as")
ANY_FAILURE = ("!=0", ">0", ">=1", "<>0")
JINJA = re.compile(r"\{[{%#]")
SHAPES: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}
YES = ("true", "yes", "on")


@dataclass(frozen=True)
class Entry:
    """A mapping in the file."""

    document: Document
    place: Place
    data: Any

    def get(self, key: str, kind: type = str) -> Any:
        value = self.data.get(key) if isinstance(self.data, dict) else None
        if value is not None and not isinstance(value, kind):
            wanted = SHAPES[kind]
            raise ConfigError(f"{self.document.locate((*self.place, key))}: {key} must be {wanted}")
        return value or kind()

    def child(self, key: str) -> "Entry":
        return Entry(self.document, (*self.place, key), self.get(key, dict))

    def each(self, *keys: str) -> Iterator["Entry"]:
        for key in keys:
            for index, item in enumerate(self.get(key, list)):
                yield Entry(self.document, (*self.place, key, index), item)

    def line(self, *key: str) -> int:
        return line_of(self.document, (*self.place, *key))


def read(document: Document, wanted: str | None, key: list[str], dialect: str | None) -> Imported:
    root = Entry(document, (), document.data)
    nowhere = Entry(document, (), {})
    tables = [(nowhere, table) for table in root.each("models", "seeds", "snapshots")]
    tables += [
        (source, table) for source in root.each("sources") for table in source.each("tables")
    ]
    names = [f"{s.get('name')}.{table.get('name')}".removeprefix(".") for s, table in tables]
    source, table = tables[choose_model(names, wanted, document.path)]
    columns, tested = _latest_version(table)
    model = Imported(table.get("name"), key or _key(table, columns), dialect, source.get("name"))
    _types(model, table, columns)
    for column in columns:
        if not column.get("name"):
            raise ConfigError(f"{document.locate(column.place)}: a column needs a name")
        _constraints(model, column, column)
        _tests(model, column, column)
    _constraints(model, table)
    _tests(model, tested)
    for owner in (source, source.child("config"), table, table.child("config")):
        if owner.get("freshness", dict):
            model.skip(owner.line("freshness"), "freshness", "set `ready: {deadline: ..}` instead")
    return model


def _latest_version(table: Entry) -> tuple[list[Entry], Entry]:
    """Its columns, and the entry that has its table's tests. `ref()` means this version."""
    versions = {each.get("v"): each for each in table.each("versions")}
    if not versions:
        return list(table.each("columns")), table
    newest = max(versions, key=lambda v: (float(warehouse_sql.number(v) or 0), v))
    version = versions.get(table.get("latest_version"), versions[newest])
    own = [each for each in version.each("columns") if each.get("name")]
    choices = [each for each in version.each("columns") if not each.get("name")]
    choices = choices or [Entry(table.document, (), {"include": "all"})]
    replaced = [each.get("name") for each in own]
    inherited = [
        column
        for choice in choices
        for column in table.each("columns")
        if column.get("name") not in (*replaced, *choice.get("exclude", list))
        and (
            choice.get("include", object) in ("all", "*")
            or column.get("name") in choice.get("include", list)
        )
    ]
    return inherited + own, version if list(version.each("data_tests", "tests")) else table


def _key(table: Entry, columns: list[Entry]) -> list[str]:
    def primary(owner: Entry) -> list[Entry]:
        return [each for each in owner.each("constraints") if each.get("type") == "primary_key"]

    merged_on = table.child("config").data.get("unique_key") or []
    keys = [
        merged_on if isinstance(merged_on, list) else [merged_on],
        *(each.get("columns", list) for each in primary(table)),
        [column.get("name") for column in columns if primary(column)],
    ]
    named = (key for key in keys if all(isinstance(n, str) and PATH.fullmatch(n) for n in key))
    return next(filter(None, named), [])


def _types(model: Imported, table: Entry, columns: list[Entry]) -> None:
    """Those that dbt enforces. Without a contract, `data_type` is only documentation."""
    config = table.child("config")
    given = config.child("column_types")
    types = [(given.line(name), name, given.get(name)) for name in given.data]
    if config.child("contract").get("enforced").lower() in YES:
        types += [(each.line(), each.get("name"), each.get("data_type")) for each in columns]
    for line, name, text in types:
        translate = partial(of_type, Scope(model), Value.named(name).sql, text)
        model.add(line, f"the type {text} of {name}", translate)


def _column_name(column: Entry) -> str:
    """As SQL. A column's name may be quoted already, or be an expression."""
    name = column.get("name")
    is_sql = re.search(r'^["`[]|\w\(.*\)$|\|\|', name) and column.get("quote").lower() not in YES
    return name if is_sql else Value.named(name).sql


def _constraints(model: Imported, owner: Entry, column: Entry | None = None) -> None:
    on = f" on {column.get('name')}" if column else ""
    name = _column_name(column) if column else None
    for entry in owner.each("constraints"):
        translate = partial(_constraint, Scope(model), entry, name)
        model.add(entry.line(), f"constraint {entry.get('type')}{on}", translate)


def _tests(model: Imported, owner: Entry, column: Entry | None = None) -> None:
    on = f" on {column.get('name')}" if column else ""
    about = {"column_name": _column_name(column)} if column else {}
    for entry in owner.each("data_tests", "tests"):
        line, (name, given) = entry.line(), _name_and_arguments(entry)
        written = f" {json.dumps(given, ensure_ascii=False)}" if given else ""
        model.add(line, name + on, partial(_test, model, line, name, about, given), written)


def _name_and_arguments(entry: Entry) -> tuple[str, dict[str, Any]]:
    if isinstance(entry.data, str):
        return entry.data, {}
    if name := entry.get("test_name"):
        return name, {key: value for key, value in entry.data.items() if key != "test_name"}
    if not isinstance(entry.data, dict) or len(entry.data) != 1:
        fix = "indent its arguments further than its name"
        raise ConfigError(f"{entry.document.locate(entry.place)}: a test has one name; {fix}")
    [name] = entry.data
    return name, entry.get(name, dict)


def _test(
    model: Imported, line: int, name: str, about: dict[str, str], given: dict[str, Any]
) -> Rules:
    if not (translate := TESTS.get(name.removeprefix("dbt."))):
        raise NoEqual("dq does not know this test, and runs no macro")
    arguments = dict(given)
    config, nested = arguments.pop("config", None) or {}, arguments.pop("arguments", None) or {}
    if not (isinstance(config, dict) and isinstance(nested, dict)):
        raise NoEqual("its config and arguments must be mappings")
    arguments = {k: v for k, v in (about | arguments | nested).items() if v not in (None, [])}
    config = {key: arguments.pop(key) for key in SETTINGS if key in arguments} | config
    config = {key: str(config[key]) for key in DECISIVE if config.get(key) is not None}
    for key, value in (config | arguments).items():
        if JINJA.search(_texts(value)) and not (key == "to" and RELATION.fullmatch(str(value))):
            raise NoEqual(f"its {key} is Jinja, which dq does not run")
    if config.get("enabled", "true").lower() not in YES:
        raise NoEqual("it is disabled")
    if "".join(config.get("fail_calc", "count(*)").lower().split()) != "count(*)":
        raise NoEqual("its fail_calc has no equal")
    if (severity := config.get("severity", "error").lower()) not in ("error", "warn"):
        raise NoEqual("its severity is neither error nor warn")
    limit = f"{severity}_if"
    tolerates = "".join(config.get(limit, "!=0").split()) not in ANY_FAILURE
    scope = Scope(model, warns=severity == "warn" or tolerates).narrowed(config.get("where"))
    rules = translate(scope.narrowed(str(arguments.pop("row_condition", ""))), **arguments)
    if tolerates:
        model.skip(line, f"{limit} {config[limit]} of {name}", "its rule warns of any failing row")
    return rules


def _texts(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _constraint(scope: Scope, entry: Entry, column: str | None) -> Rules:
    kind, dialect = entry.get("type"), scope.model.dialect
    if JINJA.search(entry.get("expression")):
        raise NoEqual("its expression is Jinja, which dq does not run")
    if kind == "check":
        return scope.holds(warehouse_sql.expression(entry.get("expression"), dialect))
    names = [column] if column else entry.get("columns", list)
    values = [warehouse_sql.value(str(name), dialect) for name in names]
    if values and kind in ("not_null", "unique", "primary_key"):
        complete = [rule for value in values if kind != "unique" for rule in scope.complete(value)]
        return complete + (scope.unique(values) if kind != "not_null" else [])
    fields = [warehouse_sql.value(str(name), dialect) for name in entry.get("to_columns", list)]
    if kind == "foreign_key" and values and len(values) == len(fields):
        return scope.found_in(values, table_of(scope, entry.get("to")), fields)
    raise NoEqual("dq does not know this form of constraint")
