"""A data contract's quality rules: the standard's library of metrics, and SQL."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from open_data_contract_standard.model import SchemaObject
from sqlglot import exp

from dq.operations.importing import regexes, warehouse_sql
from dq.operations.importing.equivalents import ONE_ITEM, Rules, Scope
from dq.operations.importing.imported import NoEqual
from dq.operations.importing.odcs_options import refuse_variables
from dq.operations.importing.warehouse_sql import Value, number, string

OPERATORS = {
    "mustBe": "=",
    "mustNotBe": "!=",
    "mustBeGreaterThan": ">",
    "mustBeGreaterOrEqualTo": ">=",
    "mustBeLessThan": "<",
    "mustBeLessOrEqualTo": "<=",
}
METRICS = ("nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount")
MILD = ("info", "warning", "warn", "low", "minor", "trivial")
# Version 3.0's names, under `rule`.
FORMER = {
    "duplicateCount": "duplicateValues",
    "validValues": "invalidValues",
    "nullCheck": "nullValues",
}
PLACEHOLDER = re.compile(r"""(["'`]?)\$?\{(\w+)\}\1""")


def rules(
    scope: Scope,
    quality: dict[str, Any],
    value: Value | None,
    table: SchemaObject,
    tables: list[SchemaObject],
) -> Rules:
    """`quality` is as it was written, so that its numbers keep their digits."""
    scope = replace(scope, warns=str(quality.get("severity")).lower() in MILD)
    metric = quality.get("metric") or quality.get("rule")
    if quality.get("type") == "sql" or (quality.get("query") and not metric):
        return _sql(scope, quality, value, table, tables)
    if quality.get("type") == "custom":
        raise NoEqual("it is written for another engine")
    if not metric:
        raise NoEqual("it is only a description")
    arguments = {"validValues": quality.get("validValues")} | (quality.get("arguments") or {})
    refuse_variables(str(arguments))
    if FORMER.get(metric, metric) not in METRICS:
        raise NoEqual("the standard has no such metric")
    conditions = _conditions(quality, ["= 0"] if metric in FORMER else [])
    percent = str(quality.get("unit")).lower() in ("percent", "percentage", "%")
    none_allowed = conditions in (["= 0"], ["<= 0"]) or (conditions == ["< 1"] and not percent)
    metric = FORMER.get(metric, metric)
    if metric == "rowCount" and not percent:
        return scope.row_count(conditions)
    if metric == "duplicateValues" and (none_allowed or not percent):
        names = {field.name: field.physicalName for field in table.properties or []}
        listed = [Value.named(names.get(n) or n) for n in _texts(arguments, "properties")]
        return _duplicates(scope, [value] if value else listed, conditions, none_allowed)
    if not value or metric in ("rowCount", "duplicateValues"):
        raise NoEqual("the standard has this metric only at another level, or in another unit")
    demands = (_validity if metric == "invalidValues" else _presence)(scope, value, arguments)
    if none_allowed:
        return [rule for _, rules in demands for rule in rules]
    count = f"count_if({' or '.join(bad for bad, _ in demands)})"
    return scope.aggregate(f"100 * {count} / count(*)" if percent else count, conditions)


def _conditions(quality: dict[str, Any], default: list[str]) -> list[str]:
    """Ranges include their ends."""
    found = []
    for key, given in quality.items():
        ends = [number(each) for each in (given if isinstance(given, list) else [given])]
        if not key.startswith("must") or given is None:
            continue
        if key in OPERATORS and len(ends) == 1 and all(ends):
            found.append(f"{OPERATORS[key]} {ends[0]}")
        elif key == "mustBeBetween" and all(ends):
            found += [f">= {ends[0]}", f"<= {ends[1]}"]
        elif key == "mustNotBeBetween" and all(ends):
            found += [f"not between {ends[0]} and {ends[1]}", f"not in [{ends[0]}, {ends[1]}]"]
        else:
            raise NoEqual(f"its {key} is not a comparison with a number")
    if not (found or default):
        raise NoEqual("it has no mustBe or other comparison")
    return found or default


def _texts(arguments: dict[str, Any], key: str) -> list[str]:
    if not isinstance(given := arguments.get(key) or [], list):
        raise NoEqual(f"its {key} is not a list")
    return [str(each) for each in given if each is not None]


def _presence(scope: Scope, value: Value, arguments: dict[str, Any]) -> list[tuple[str, Rules]]:
    """Each way to be missing: the condition that counts such rows, and the rules that fail them."""
    found = [(f"{value.sql} is null", scope.complete(value))]
    if texts := _texts(arguments, "missingValues"):
        listed = ", ".join(map(string, texts))
        found.append((f"{value.sql} in ({listed})", scope.among(value, texts, negated=True)))
    return found


def _validity(scope: Scope, value: Value, arguments: dict[str, Any]) -> list[tuple[str, Rules]]:
    found = []
    if texts := _texts(arguments, "validValues"):
        found.append(
            (f"{value.sql} not in ({', '.join(map(string, texts))})", scope.among(value, texts))
        )
    if regex := str(arguments.get("pattern") or ""):
        found.append(
            (
                f"{value.sql} not rlike {string(regexes.searching(regex))}",
                scope.matches(value, regex),
            )
        )
    if not found:
        raise NoEqual("it has neither validValues nor a pattern")
    return found


def _duplicates(
    scope: Scope, values: list[Value], conditions: list[str], none_allowed: bool
) -> Rules:
    if not values:
        raise NoEqual("it names no properties")
    if none_allowed:
        return scope.unique(values)
    present = " and ".join(f"{value.sql} is not null" for value in values)
    groups = f"from primary where {present} group by {', '.join(value.sql for value in values)}"
    return scope.result_of(
        f"select count(*) from (select 1 {groups} having count(*) > 1)", conditions
    )


def _sql(
    scope: Scope,
    quality: dict[str, Any],
    value: Value | None,
    table: SchemaObject,
    tables: list[SchemaObject],
) -> Rules:
    model, conditions = scope.model, _conditions(quality, [])
    names = dict.fromkeys(("model", "table", "object"), "dq_model")
    names |= dict.fromkeys(("schema", "dataset", "project", "catalog", "database"), "dq_schema")
    if value and not value.column:
        raise NoEqual(ONE_ITEM)
    if value:
        column = warehouse_sql.parsed(value.sql, "spark").sql(model.dialect or "spark")
        names |= dict.fromkeys(("field", "property", "column"), column)
    text = PLACEHOLDER.sub(lambda found: names.get(found[2], found[0]), quality.get("query") or "")
    refuse_variables(text)
    tree = warehouse_sql.query(text, model.dialect, partial(_alias, scope, table, tables))
    if conditions in (["= 0"], ["<= 0"], ["< 1"]) and (bad := _counted_rows(tree)):
        return scope.holds(f"not ({warehouse_sql.spark(bad)})")
    return scope.result_of(warehouse_sql.spark(tree), conditions)


def _alias(scope: Scope, own: SchemaObject, tables: list[SchemaObject], name: str) -> str:
    if not name:
        raise NoEqual("its query reads something that is not a table")
    table = next(
        (t for t in tables if name.lower() in map(str.lower, map(str, (t.name, t.physicalName)))),
        None,
    )
    if name == "dq_model" or table is own:
        return "primary"
    return scope.model.other(table.name or name if table else name)


def _counted_rows(tree: exp.Expr) -> exp.Expr | None:
    """The condition of `select count(*) from primary where ..`, whose rows can be quarantined."""
    where = tree.args.get("where")
    if not where or where.find(exp.Query):
        return None
    rest = tree.copy()
    rest.set("where", None)
    counts = r"SELECT count\([*1]\)( AS \S+)? FROM `?primary`?"
    return where.this if re.fullmatch(counts, warehouse_sql.spark(rest)) else None
