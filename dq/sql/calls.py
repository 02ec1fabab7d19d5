"""Translates a function call with its lambda, DISTINCT, FILTER, WITHIN GROUP and OVER clauses."""

from collections.abc import Callable

from sqlglot import exp

from dq.sql import arithmetic, functions
from dq.sql.conversions import implicit
from dq.sql.errors import SqlError, unsupported
from dq.sql.functions import arrays
from dq.sql.functions.signatures import AGGREGATES, Invocation
from dq.sql.scopes import Scope, ScopedColumn, only
from dq.sql.spark_types import BOOLEAN, INT, element
from dq.sql.translated import Value, listed

Translate = Callable[[exp.Expr, Scope], Value]
CLAUSES = (exp.Filter, exp.Window, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)


def ordering(node: exp.Ordered, key: object) -> str:
    only(node, "this", "desc", "nulls_first")
    direction = "DESC" if node.args.get("desc") else "ASC"
    return f"{key} {direction} NULLS {'FIRST' if node.args.get('nulls_first') else 'LAST'}"


def translate_call(node: exp.Expr, scope: Scope, translate: Translate) -> Value:
    clauses: dict[type, exp.Expr] = {}
    while isinstance(node, CLAUSES):
        clauses[type(node)], node = node, node.this
    name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
    arguments = [node.this] if isinstance(node, exp.Any) else node.expressions
    if name in AGGREGATES:
        return _aggregate(name, arguments, clauses, scope, translate)
    if clauses:
        raise unsupported(f"{name} as an aggregate or window function")
    if len(arguments) == 2 and isinstance(arguments[1], exp.Lambda):
        return _with_lambda(name, translate(arguments[0], scope), arguments[1], scope, translate)
    if name == "struct":
        members = (translate(argument.unalias(), scope) for argument in arguments)
        return arrays.row(*members, names=[argument.output_name for argument in arguments])
    functions.check(name)
    return functions.call(name, *(translate(argument, scope) for argument in arguments))


def _with_lambda(
    name: str, array: Value, function: exp.Lambda, scope: Scope, translate: Translate
) -> Value:
    item, index = f"item{scope.lambdas}", f"index{scope.lambdas}"
    array = arrays.as_array(array)
    values = Value(item, element(array.type)), Value(f"CAST({index} - 1 AS INT)", INT)
    parameters = [
        ScopedColumn.of(p.name, v) for p, v in zip(function.expressions, values, strict=False)
    ]
    body = translate(function.this, Scope(parameters, scope, lambdas=scope.lambdas + 1))
    return arrays.higher_order(name, array, f"lambda {item}, {index}", body)


def _aggregate(
    name: str,
    arguments: list[exp.Expr],
    clauses: dict[type, exp.Expr],
    scope: Scope,
    translate: Translate,
) -> Value:
    if not scope.subquery:
        raise SqlError(f"a condition on rows cannot use the aggregate {name}: use CustomSql")
    window = clauses.get(exp.Window)
    inner = scope if window else scope.rows or scope
    distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
    if distinct:
        arguments = [*arguments[0].expressions, *arguments[1:]]
    whole_rows = name == "count" and len(arguments) == 1 and isinstance(arguments[0], exp.Star)
    if whole_rows and distinct:
        arguments = [exp.column(c.name, c.table or None) for c in inner.columns if not c.hidden]
    elif whole_rows:
        arguments = [exp.true()]
    descending = False
    if within := clauses.get(exp.WithinGroup):
        key = within.expression.expressions[0]
        arguments, descending = [key.this, *arguments], bool(key.args.get("desc"))
    if bool(within) != (name in ("percentile_cont", "percentile_disc")):
        raise SqlError("WITHIN GROUP goes with percentile_cont and percentile_disc, and only them")
    kept = clauses.get(exp.Filter)
    suffix = (
        f" FILTER (WHERE {implicit(translate(kept.expression.this, inner), BOOLEAN)})"
        if kept
        else ""
    )
    suffix += f" OVER ({_window(window, scope, translate)})" if window else ""
    call = Invocation(suffix, distinct, exp.IgnoreNulls in clauses, bool(window), descending)
    return functions.aggregate(name, call, *(translate(argument, inner) for argument in arguments))


def _window(node: exp.Expr, scope: Scope, translate: Translate) -> str:
    only(node, "this", "partition_by", "order", "spec", "alias", "over")
    if node.alias:
        if (
            node.alias.lower() not in scope.windows
            or node.args.get("order")
            or node.args.get("spec")
        ):
            raise unsupported(f"this use of the window {node.alias}")
        node = scope.windows[node.alias.lower()]
    text = ""
    if keys := node.args.get("partition_by"):
        text += f"PARTITION BY {listed(translate(key, scope) for key in keys)}"
    if order := node.args.get("order"):
        text += " ORDER BY " + ", ".join(
            ordering(o, translate(o.this, scope)) for o in order.expressions
        )
    if spec := node.args.get("spec"):
        only(spec, "kind", "start", "start_side", "end", "end_side")
        kind = "ROWS" if spec.text("kind").lower() == "rows" else "RANGE"
        start, end = (_frame_edge(spec, edge, scope, translate) for edge in ("start", "end"))
        text += f" {kind} BETWEEN {start} AND {end}"
    return text


def _frame_edge(spec: exp.Expr, edge: str, scope: Scope, translate: Translate) -> str:
    distance = spec.args.get(edge)
    side = "PRECEDING" if spec.text(f"{edge}_side").lower() == "preceding" else "FOLLOWING"
    if not isinstance(distance, exp.Expr):
        return f"UNBOUNDED {side}" if distance == "UNBOUNDED" else "CURRENT ROW"
    value = translate(distance, scope)
    return f"{arithmetic.duck_interval(value)} {side}"
