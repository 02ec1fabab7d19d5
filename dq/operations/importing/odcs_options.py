"""A data contract's logical types, and their options."""

from typing import Any

from open_data_contract_standard.model import SchemaProperty
from pydantic import TypeAdapter

from dq.operations.importing import warehouse_sql
from dq.operations.importing.equivalents import Rules, Scope
from dq.operations.importing.imported import NoEqual
from dq.operations.importing.warehouse_sql import Value, name, number, string

TYPES = {"integer": "long", "number": "double"}
TYPES |= {same: same for same in ("string", "boolean", "date", "timestamp", "time")}
# Formats that the column's type takes care of.
WIDTHS = {
    "i8": "byte",
    "i16": "short",
    "i32": "int",
    "i64": "long",
    "f32": "float",
    "f64": "double",
}
WIDTHS |= {f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)}
BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
LENGTHS = {"minLength": ">=", "maxLength": "<="}
SIZES = {"minItems": ">=", "maxItems": "<="}
FORMATS = {"uuid": r"^\p{XDigit}{8}(-\p{XDigit}{4}){3}-\p{XDigit}{12}$"}
IS_TRUE = TypeAdapter(bool).validate_python


def column_type(field: SchemaProperty, dialect: str | None) -> str | None:
    logical = TYPES.get(field.logicalType or "")
    physical = warehouse_sql.column_type(field.physicalType or "", dialect) or ""
    form = str((field.logicalTypeOptions or {}).get("format"))
    if logical in ("long", "double") and form in WIDTHS:
        return WIDTHS[form]
    if logical == "double" and physical.startswith("decimal"):
        return physical
    if logical == "date" and (physical == "timestamp" or "H" in form):  # As version 3.0 says it.
        return "timestamp"
    return logical if field.logicalType else physical


def of(field: SchemaProperty) -> dict[str, Any]:
    """The options that ask for more than the column's type does."""
    options = {k: v for k, v in (field.logicalTypeOptions or {}).items() if v is not None}
    for end in ("Minimum", "Maximum"):  # In version 3.0, these say how to read the plain bound.
        if (flag := str(options.get(f"exclusive{end}")).lower()) in ("true", "false"):
            del options[f"exclusive{end}"]
            if flag == "true" and end.lower() in options:
                options[f"exclusive{end}"] = options.pop(end.lower())
    if str(options.get("format")) in (*WIDTHS, "yyyy-MM-dd"):
        del options["format"]
    return options


def rules(scope: Scope, value: Value, option: str, given: Any) -> Rules:
    text, amount = str(given), number(given)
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
        fields = [Value(f"{value.sql}.{name(str(n))}", f"{value.column}.{n}") for n in given]
        return [
            r for field in fields for r in scope.only(f"{value.sql} is not null").complete(field)
        ]
    raise NoEqual("no rule or setting means the same")
