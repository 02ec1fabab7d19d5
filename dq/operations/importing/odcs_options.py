"""A data contract's logical types, and their options."""

import re
from typing import Any

from open_data_contract_standard.model import SchemaProperty
from pydantic import TypeAdapter

from dq.operations.importing import warehouse_sql
from dq.operations.importing.equivalents import Rules, Scope
from dq.operations.importing.imported import NoEqual
from dq.operations.importing.warehouse_sql import Value, number, string

TYPES = {"integer": "long", "number": "double"}
TYPES |= {same: same for same in ("string", "boolean", "date", "timestamp", "time")}
# Formats that the column's type takes care of.
WIDTHS = {"i8": "byte", "i16": "short", "i32": "int", "i64": "long"}
WIDTHS |= {f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)}
WIDTHS |= {"f32": "double", "f64": "double"}  # A float would round what the files say.
ISO_8601 = re.compile(r"yyyy-MM-dd(('?T'?| )HH:mm(:ss(\.S+)?)?(X+|'?Z'?)?)?|HH:mm:ss")
STRFTIME = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
PLAIN_DATES = re.compile(rf"({'|'.join(STRFTIME)}|[-/.: ])+")
BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
LENGTHS = {"minLength": ">=", "maxLength": "<="}
SIZES = {"minItems": ">=", "maxItems": "<="}
OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
FORMATS = {
    "uuid": r"^\p{XDigit}{8}(-\p{XDigit}{4}){3}-\p{XDigit}{12}$",
    "email": r"^[^@\s]+@[^@\s]+$",
    "ipv4": rf"^{OCTET}(\.{OCTET}){{3}}$",
}
IS_TRUE = TypeAdapter(bool).validate_python


def column_type(field: SchemaProperty, dialect: str | None) -> str | dict[str, str] | None:
    """Its entry under `columns`."""
    logical, form = TYPES.get(field.logicalType or ""), _format(field)
    physical = warehouse_sql.column_type(field.physicalType or "", dialect) or ""
    if field.logicalType == "array" and field.items:
        item = column_type(field.items, dialect)
        return f"list<{item}>" if item and isinstance(item, str) else None
    if logical in ("long", "double") and form in WIDTHS:
        return WIDTHS[form]
    if logical == "double" and (physical == "long" or physical.startswith("decimal")):
        return physical
    if logical == "date" and (physical == "timestamp" or "H" in form):  # As version 3.0 says it.
        logical = "timestamp"
    if logical and _has_own_dates(field) and not ISO_8601.fullmatch(form):
        return {
            "type": logical,
            "format": re.sub("|".join(STRFTIME), lambda n: STRFTIME[n[0]], form),
        }
    return logical if field.logicalType else physical


def _format(field: SchemaProperty) -> str:
    return str((field.logicalTypeOptions or {}).get("format") or "")


def _has_own_dates(field: SchemaProperty) -> bool:
    is_dated = field.logicalType in ("date", "timestamp")
    return is_dated and bool(PLAIN_DATES.fullmatch(_format(field)))


def of(field: SchemaProperty) -> dict[str, Any]:
    """The options that ask for more than the column's type does."""
    options = {k: v for k, v in (field.logicalTypeOptions or {}).items() if v is not None}
    for end in ("Minimum", "Maximum"):  # In version 3.0, these say how to read the plain bound.
        if (flag := str(options.get(f"exclusive{end}")).lower()) in ("true", "false"):
            del options[f"exclusive{end}"]
            if flag == "true" and end.lower() in options:
                options[f"exclusive{end}"] = options.pop(end.lower())
    if _format(field) in WIDTHS or ISO_8601.fullmatch(_format(field)) or _has_own_dates(field):
        del options["format"]
    return options


def rules(scope: Scope, value: Value, option: str, given: Any) -> Rules:
    text, amount = str(given), number(given)
    refuse_variables(text)
    if option in BOUNDS:
        return scope.within(value, [(BOUNDS[option], amount or string(text))])
    if option in LENGTHS and amount:
        return scope.length(value, [(LENGTHS[option], amount)])
    if option in SIZES and amount:
        return scope.holds(f"array_size({value.sql}) {SIZES[option]} {amount}")
    if option == "multipleOf" and amount:
        return scope.holds(f"cast({value.sql} as decimal(38, 12)) % {amount} = 0")
    if option == "pattern" or (option == "format" and text in FORMATS):
        return scope.matches(value, text if option == "pattern" else FORMATS[text])
    if option == "uniqueItems":
        distinct = f"array_size(array_distinct({value.sql})) = array_size({value.sql})"
        return scope.holds(distinct) if IS_TRUE(given) else []
    if option == "enum" and isinstance(given, list):
        return scope.among(value, [str(each) for each in given if each is not None])
    if option == "required" and isinstance(given, list):
        inside = scope.only(f"{value.sql} is not null")
        return [rule for each in given for rule in inside.complete(value.field(str(each)))]
    raise NoEqual("no rule or setting means the same")


def refuse_variables(text: str) -> None:
    if found := re.search(r"\$\{[A-Za-z_]\w*", text):
        raise NoEqual(f"{found[0]}}} is a variable; write its value in its place")
