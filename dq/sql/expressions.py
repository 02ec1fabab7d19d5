"""Translates an expression's tree, node by node. A kind of node not listed here is refused."""

from collections.abc import Callable
from typing import Any

import polars as pl
from sqlglot import exp

from dq.sql import arithmetic, calls, constants, functions
from dq.sql.conversions import cast, implicit, is_time, unified
from dq.sql.errors import SqlError, unsupported
from dq.sql.functions import logic, mathematics, patterns
from dq.sql.scopes import Scope, ScopedColumn, only, struct_field
from dq.sql.spark_types import BITS, BOOLEAN, DATE, TIMESTAMP, describe
from dq.sql.translated import NOTHING, Value, build, condition, listed, literal

Handler = Callable[[Any, Scope], Value]
_HANDLERS: dict[type, Handler] = {}

_ARITHMETIC = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.IntDiv: "div",
}
_COMPARISONS = {
    **{exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="},
    **{exp.NullSafeEQ: "IS NOT DISTINCT FROM", exp.NullSafeNEQ: "IS DISTINCT FROM"},
}
_BITWISE = {
    exp.BitwiseAnd: "{0} & {1}",
    exp.BitwiseOr: "{0} | {1}",
    exp.BitwiseXor: "xor({0}, {1})",
}
# Syntax that is only another way to call a function, and the parts that are its arguments.
_CALLS: dict[type, tuple[str, ...]] = {
    exp.Substring: ("substring", "this", "start", "length"),
    exp.StrPosition: ("locate", "substr", "this", "position"),
    exp.Overlay: ("overlay", "this", "expression", "from_", "for_"),
    exp.RegexpLike: ("rlike", "this", "expression"),
    exp.CurrentDate: ("current_date",),
    exp.CurrentTimestamp: ("now",),
}


def translate(node: exp.Expr, scope: Scope) -> Value:
    if type(node) not in _HANDLERS:
        raise unsupported(f'"{node.sql("spark")[:60]}"')
    return _HANDLERS[type(node)](node, scope)


def boolean(node: exp.Expr, scope: Scope) -> Value:
    return implicit(translate(node, scope), BOOLEAN)


def _handles(*kinds: type) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def _sides(node: exp.Expr, scope: Scope) -> tuple[Value, Value]:
    return translate(node.this, scope), translate(node.expression, scope)


_HANDLERS |= {
    exp.Paren: lambda node, scope: translate(node.this, scope),
    exp.Null: lambda node, scope: NOTHING,
    exp.Boolean: lambda node, scope: literal(node.this, BOOLEAN),
    exp.Literal: lambda node, scope: (literal if node.is_string else constants.number)(node.this),
    exp.RawString: lambda node, scope: literal(node.this),
    exp.Concat: lambda node, scope: literal("".join(part.name for part in node.expressions)),
    exp.Interval: lambda node, scope: constants.interval(node),
    exp.Identifier: lambda node, scope: scope.resolve([node.name]),
    exp.Column: lambda node, scope: scope.resolve([part.name for part in node.parts]),
    exp.Dot: lambda node, scope: struct_field(translate(node.this, scope), node.expression.name),
    exp.Neg: lambda node, scope: arithmetic.negate(translate(node.this, scope)),
    exp.BitwiseNot: lambda node, scope: mathematics.bit_not(translate(node.this, scope)),
    exp.Not: lambda node, scope: condition("NOT {0}", boolean(node.this, scope)),
    exp.Exists: lambda node, scope: Value(f"(EXISTS ({_subquery(node.this, scope)[0]}))", BOOLEAN),
}


@_handles(exp.And, exp.Or)
def _connective(node: exp.Connector, scope: Scope) -> Value:
    parts = (boolean(part, scope).sql for part in node.flatten(unnest=False))
    return Value(f"({f' {node.key} '.join(parts)})", BOOLEAN)


@_handles(*_ARITHMETIC)
def _arithmetic(node: exp.Binary, scope: Scope) -> Value:
    return arithmetic.apply(_ARITHMETIC[type(node)], *_sides(node, scope))


@_handles(*_COMPARISONS)
def _comparison(node: exp.Binary, scope: Scope) -> Value:
    return logic.compare(_COMPARISONS[type(node)], *_sides(node, scope))


@_handles(*_BITWISE)
def _bitwise(node: exp.Binary, scope: Scope) -> Value:
    # sqlglot gives these operators one precedence; Spark does not.
    if isinstance(node.this, (*_BITWISE, exp.DPipe)) and type(node.this) is not type(node):
        raise SqlError("put parentheses around each of &, | and ^ when they are mixed")
    left, right = unified(_sides(node, scope))
    if left.type not in BITS:
        raise SqlError("&, | and ^ need whole numbers")
    return build(_BITWISE[type(node)], left.type, left, right)


@_handles(exp.DPipe)
def _concatenation(node: exp.DPipe, scope: Scope) -> Value:
    if isinstance(node.expression, exp.Add | exp.Sub) or type(node.this) in _BITWISE:
        raise SqlError("put parentheses around arithmetic next to ||")
    return functions.call("concat", *_sides(node, scope))


@_handles(exp.Between)
def _between(node: exp.Between, scope: Scope) -> Value:
    only(node, "this", "low", "high")
    value, low, high = (translate(node.args[key], scope) for key in ("this", "low", "high"))
    return condition(
        "{0} AND {1}", logic.compare(">=", value, low), logic.compare("<=", value, high)
    )


@_handles(exp.Is)
def _is(node: exp.Is, scope: Scope) -> Value:
    only(node, "this", "expression")
    if isinstance(node.expression, exp.Null):
        return condition("{0} IS NULL", translate(node.this, scope))
    if not isinstance(node.expression, exp.Boolean):
        raise SqlError("IS must be followed by NULL, TRUE, FALSE or DISTINCT FROM")
    return logic.compare(_COMPARISONS[exp.NullSafeEQ], *_sides(node, scope))


@_handles(exp.In)
def _in(node: exp.In, scope: Scope) -> Value:
    only(node, "this", "expressions", "query")
    if query := node.args.get("query"):
        return _in_query(node.this, query, scope)
    if not node.expressions:
        raise SqlError("IN needs at least one value")
    value, *members = unified([translate(part, scope) for part in (node.this, *node.expressions)])
    return Value(f"({value} IN ({listed(members)}))", BOOLEAN)


def _in_query(key: exp.Expr, query: exp.Expr, scope: Scope) -> Value:
    keys = [translate(k, scope) for k in (key.expressions if isinstance(key, exp.Tuple) else [key])]
    text, columns = _subquery(query, scope)
    if len(columns) != len(keys):
        raise SqlError(f"the subquery after IN must select {len(keys)} column(s)")
    pairs = [
        unified([key, Value(f"c{i}", column.get().type)])
        for i, (key, column) in enumerate(zip(keys, columns, strict=True))
    ]
    left, right = (listed(side) for side in zip(*pairs, strict=True))
    return Value(f"(({left}) IN (SELECT {right} FROM ({text})))", BOOLEAN)


@_handles(exp.Subquery, exp.Select)
def _scalar_query(node: exp.Expr, scope: Scope) -> Value:
    text, columns = _subquery(node, scope)
    if len(columns) != 1:
        raise SqlError("a subquery used as a value must select one column")
    return Value(f"({text})", columns[0].get().type)


def _subquery(node: exp.Expr, scope: Scope) -> tuple[str, list[ScopedColumn]]:
    if not scope.subquery:
        raise SqlError("a condition on rows cannot hold a subquery: use CustomSql")
    return scope.subquery(node, scope)


@_handles(exp.Tuple)
def _tuple(node: exp.Tuple, scope: Scope) -> Value:
    return functions.call("struct", *(translate(part, scope) for part in node.expressions))


@_handles(exp.Like, exp.ILike, exp.Escape)
def _like(node: exp.Expr, scope: Scope) -> Value:
    escape = "\\"
    if isinstance(node, exp.Escape):
        escape, node = translate(node.expression, scope).fixed(str, "ESCAPE"), node.this
    if not isinstance(node, exp.Like | exp.ILike):
        raise unsupported("ESCAPE without LIKE")
    value, wanted = translate(node.this, scope), node.expression
    choices = [wanted]
    if isinstance(wanted, exp.Any | exp.All):
        choices = wanted.this.expressions if isinstance(wanted.this, exp.Tuple) else [wanted.this]
    tests = [
        f"{'NOT' if node.args.get('negate') else ''} "
        f"{patterns.like(value, translate(choice, scope), escape, isinstance(node, exp.ILike))}"
        for choice in choices
    ]
    return Value(f"({(' AND ' if isinstance(wanted, exp.All) else ' OR ').join(tests)})", BOOLEAN)


@_handles(exp.Case)
def _case(node: exp.Case, scope: Scope) -> Value:
    branches = node.args["ifs"]
    if node.this:
        tests = [
            logic.compare("=", translate(node.this, scope), translate(b.this, scope))
            for b in branches
        ]
    else:
        tests = [boolean(branch.this, scope) for branch in branches]
    results = [branch.args["true"] for branch in branches] + [
        node.args.get("default") or exp.Null()
    ]
    return logic.choose(tests, [translate(result, scope) for result in results])


@_handles(exp.Cast, exp.TryCast)
def _cast(node: exp.Cast, scope: Scope) -> Value:
    only(node, "this", "to", "safe")
    value, target = translate(node.this, scope), constants.data_type(node.to)
    if node.args.get("safe"):
        return logic.try_cast(value, target)
    result = cast(value, target)
    is_typed_literal = type(node) is exp.Cast and target in (DATE, TIMESTAMP)
    if is_typed_literal and not is_time(node.this.name, target):
        raise SqlError(f"'{node.this.name}' is not a {describe(target)}: write it like 2027-01-31")
    return result


@_handles(exp.Bracket)
def _subscript(node: exp.Bracket, scope: Scope) -> Value:
    if len(node.expressions) != 1:
        raise SqlError("square brackets take one index")
    value, index = translate(node.this, scope), translate(node.expressions[0], scope)
    if isinstance(value.type, pl.Struct):
        return struct_field(value, index.fixed(str, "a field's name"))
    return functions.call("get", value, index)


@_handles(exp.Extract)
def _extract(node: exp.Extract, scope: Scope) -> Value:
    return functions.call("date_part", literal(node.name), translate(node.expression, scope))


@_handles(exp.Trim)
def _trim(node: exp.Trim, scope: Scope) -> Value:
    only(node, "this", "expression", "position")
    name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.text("position").upper(), "trim")
    return functions.call(name, *(translate(p, scope) for p in (node.expression, node.this) if p))


@_handles(*_CALLS)
def _special_call(node: exp.Expr, scope: Scope) -> Value:
    name, *keys = _CALLS[type(node)]
    return functions.call(name, *(translate(node.args[k], scope) for k in keys if node.args.get(k)))


@_handles(exp.Anonymous, exp.Any, *calls.CLAUSES)
def _call(node: exp.Expr, scope: Scope) -> Value:
    return calls.translate_call(node, scope, translate)
