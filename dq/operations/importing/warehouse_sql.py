"""Names, values, types and SQL as a warehouse spells them, in the Spark SQL of rules."""

import logging
import re
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import ErrorLevel, SqlglotError

from dq.ingest.type_syntax import MAX_PRECISION
from dq.operations.importing.imported import NoEqual
from dq.sql.parsing import MAX_LENGTH

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # What it cannot parse is listed instead.

PATH = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")
NUMBER = re.compile(r"[-+]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][-+]?\d{1,2})?", re.ASCII)
# Spark reads "x" as text and \ as an escape. Most warehouses read a name and a backslash.
AMBIGUOUS = re.compile(r"""^(?:[^'"]|'[^']*')*+"|\\""")
NEEDS_DIALECT = "warehouses differ on its double quotes or backslashes; give --dialect"
RESERVED = {word.lower() for word in Spark.Tokenizer.KEYWORDS} | {"primary", "current_user"}
ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
TYPES = {
    **dict.fromkeys(exp.DataType.TEXT_TYPES, "string"),
    **dict.fromkeys(exp.DataType.INTEGER_TYPES, "long"),
    **dict.fromkeys(exp.DataType.FLOAT_TYPES, "double"),
    **{kind: "timestamp" for kind in exp.DataType.TEMPORAL_TYPES if "TIMESTAMP" in kind.name},
    exp.DataType.Type.DATETIME: "timestamp",
    exp.DataType.Type.DATE: "date",
    exp.DataType.Type.BOOLEAN: "boolean",
    exp.DataType.Type.UUID: "string",
}


class Value(NamedTuple):
    """What a test is about: a column, or an expression."""

    sql: str
    column: str = ""

    @classmethod
    def named(cls, column: str) -> "Value":
        parts = column.split(".") if PATH.fullmatch(column) else [column]
        return cls(".".join(map(name, parts)), column)

    def field(self, child: str) -> "Value":
        return Value(f"{self.sql}.{name(child)}", self.column and f"{self.column}.{child}")


def name(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII) and text.lower() not in RESERVED
    return text if plain else f"`{text.replace('`', '``')}`"


def string(text: str) -> str:
    return "'" + "".join(ESCAPES.get(letter, letter) for letter in text) + "'"


def number(text: object) -> str | None:
    """As DQDL spells it, if it is one."""
    return f"{Decimal(str(text)):f}" if NUMBER.fullmatch(str(text).strip()) else None


def value(text: str, dialect: str | None) -> Value:
    if PATH.fullmatch(text):
        return Value.named(text)
    if found := re.fullmatch(r'"([^"]+)"|`((?:[^`]|``)+)`|\[([^]]+)\]', text):
        return Value.named(found[1] or found[3] or found[2].replace("``", "`"))
    return Value(f"({expression(text, dialect)})")


def expression(text: str, dialect: str | None) -> str:
    """One that sees a single row. It is written anew, so it cannot reach beyond its brackets."""
    tree = parsed(text, dialect)
    if tree.find(exp.Query, exp.Window, exp.AggFunc):
        raise NoEqual("its SQL looks at other rows; write it as a CustomSql rule")
    if not isinstance(tree, exp.Condition | exp.Paren | exp.Interval):
        raise NoEqual("its SQL is not one expression")
    return spark(tree)


def text_between_quotes(text: str, dialect: str | None) -> str:
    """dbt puts a value between single quotes as it is, so people escape it for their warehouse."""
    if dialect and "\\" in text:
        return parsed(f"'{text}'", dialect).name
    return text.replace("''", "'")


def query(text: str, dialect: str | None, alias_of: Callable[[str], str]) -> exp.Expr:
    """With each table under the name that rules have for it."""
    tree = parsed(text, dialect)
    own = {each.alias.lower() for each in tree.find_all(exp.CTE)}
    qualifiers = {column.table.lower() for column in tree.find_all(exp.Column)}
    for table in list(tree.find_all(exp.Table)):
        if table.db or table.name.lower() not in own:
            alias = table.alias or (table.name if table.name.lower() in qualifiers else None)
            renamed = exp.Table(this=exp.to_identifier(alias_of(table.name)))
            renamed.set("joins", table.args.get("joins"))
            table.replace(exp.alias_(renamed, alias, table=True) if alias else renamed)
    return tree


def parsed(text: str, dialect: str | None) -> exp.Expr:
    if len(text) > MAX_LENGTH:
        raise NoEqual(f"its SQL has over {MAX_LENGTH:,} characters")
    if not dialect and AMBIGUOUS.search(text):
        raise NoEqual(NEEDS_DIALECT)
    try:
        [tree] = filter(None, sqlglot.parse(text, read=dialect or "spark"))
    except (SqlglotError, ValueError, RecursionError):
        raise NoEqual(
            f"its SQL is not one statement of {dialect or 'Spark SQL; give --dialect'}"
        ) from None
    return tree


def spark(tree: exp.Expr) -> str:
    try:
        return tree.sql(
            "spark", comments=False, normalize_functions="lower", unsupported_level=ErrorLevel.RAISE
        )
    except (SqlglotError, ValueError, RecursionError):
        raise NoEqual("Spark SQL cannot say what its SQL says") from None


def column_type(text: str, dialect: str | None) -> str | None:
    """The type for `columns` that holds every value of a warehouse's type, if there is one."""
    try:
        found = exp.DataType.build(text, dialect=dialect)
    except (SqlglotError, ValueError, RecursionError):
        return None
    if found.this != exp.DataType.Type.DECIMAL:
        return TYPES.get(found.this)
    digits = [int(each.name) for each in found.expressions if each.name.isdecimal()]
    if not digits or not max(*digits, 1) == digits[0] <= MAX_PRECISION:
        return None
    return f"decimal({digits[0]},{[*digits, 0][1]})"
