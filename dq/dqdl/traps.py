"""Rules that are valid but seldom mean what their author thinks."""

import re
from collections.abc import Callable, Collection, Iterator

from dq.dqdl.diagnostics import Diagnostic, Span
from dq.dqdl.ruleset import Condition, Number, Rule, Ruleset, Text

GLUE_CHARACTERS = 65_536
SHARES = ("Completeness", "Uniqueness", "UniqueValueRatio", "ReferentialIntegrity", "DatasetMatch")
COUNTING_FILTER = re.compile(
    r"\s*select\s+count\s*\(\s*[*1]\s*\)(?:\s+(?:as\s+)?\w+)?\s+from\s+primary\s+where\s+(.+)",
    re.IGNORECASE | re.DOTALL,
)
DOUBLED_BACKSLASH = re.compile(r"(?<!\\)\\\\([dDwWsSb.])")
SINGLE_BACKSLASH = re.compile(r"\b(?:rlike|regexp\w*)\b.*?(?<!\\)\\([dDwWsS])", re.I | re.DOTALL)


def traps(
    ruleset: Ruleset,
    composite: str = "column",
    ordered_key: Collection[str] = (),
    judges_rows: Callable[[Rule], bool] = lambda rule: True,
) -> Iterator[Diagnostic]:
    """`ordered_key` is the dataset's key, if it has an `order_by`.

    `judges_rows` says whether a composite may judge an operand row by row.
    """
    if len(ruleset.text) > GLUE_CHARACTERS:
        start = (*ruleset.rules, *ruleset.analyzers)[0].span
        yield start.warning(f"Glue refuses a ruleset of over {GLUE_CHARACTERS:,} characters")
    for rule in ruleset.rules:
        stubborn = next((leaf for leaf in rule.leaves() if not judges_rows(leaf)), None)
        if composite == "column" or stubborn:
            yield from _or_by_column(rule, stubborn)
    for rule in ruleset.leaves():
        yield from _backslashes(rule)
        yield from _custom_sql(rule)
        yield from _unique_key(rule, ordered_key)
        for condition in rule.conditions:
            yield from _between(condition)
        yield from _share(rule.threshold, "a threshold")
        if rule.type in SHARES:
            yield from _share(rule.condition, rule.type)


def _between(condition: Condition) -> Iterator[Diagnostic]:
    if condition.operator != "between":
        return
    low, high = condition.operands
    if isinstance(low, Number) and isinstance(high, Number) and low.value >= high.value:
        yield condition.span.warning(f"nothing is {condition.text}", "the lower end comes first")
    else:
        message = f"between excludes its ends: {low.text} and {high.text} both fail"
        yield condition.span.warning(message, "to allow them, widen it or use >= and <=")


def _share(condition: Condition | None, what: str) -> Iterator[Diagnostic]:
    if condition and condition.test != "between":
        shares = [each.value for each in condition.operands if isinstance(each, Number)]
        if any(share > 1 for share in shares):
            yield condition.span.warning(f"{what} is a share from 0 to 1", "95% is 0.95")


def _backslashes(rule: Rule) -> Iterator[Diagnostic]:
    for regex, span in _regexes(rule):
        if found := DOUBLED_BACKSLASH.search(regex):
            message = f"{found[0]} matches a backslash and then {found[1]}"
            yield span.warning(message, f"did you mean \\{found[1]}?")
    for sql, _ in rule.sql():
        if found := SINGLE_BACKSLASH.search(sql):
            message = f"a SQL string drops the backslash of \\{found[1]}"
            yield rule.place_of(sql).warning(message, f"did you mean \\\\{found[1]}?")


def _regexes(rule: Rule) -> Iterator[tuple[str, Span]]:
    if rule.condition and rule.condition.test == "matches":
        for operand in rule.condition.operands:
            if isinstance(operand, Text):
                yield operand.value, rule.condition.span
    if rule.type == "ColumnNamesMatchPattern":
        yield rule.parameters[0], rule.place_of(rule.parameters[0])
    if regex := rule.tags.get("uriRegex"):
        yield str(regex), rule.span


def _or_by_column(rule: Rule, stubborn: Rule | None) -> Iterator[Diagnostic]:
    """`stubborn` is an operand that keeps the rule from being judged row by row."""
    if rule.type == "OR" and all(leaf.has_row_results for leaf in rule.leaves()):
        message = "or is judged by column: one side must hold for every row"
        hint = "to judge each row, set composite to row"
        if stubborn:
            hint = f"its {stubborn.type} rules out composite: row; write it as one CustomSql"
        yield rule.span.warning(message, hint)
    else:
        for operand in rule.operands:
            yield from _or_by_column(operand, stubborn)


def _custom_sql(rule: Rule) -> Iterator[Diagnostic]:
    if rule.type != "CustomSql" or not rule.condition:
        return
    if rule.threshold:
        yield rule.threshold.span.warning("a query with a condition ignores its threshold")
    if COUNTING_FILTER.match(rule.parameters[0]):
        message = "a count has no row results, so this rule quarantines nothing"
        hint = "to quarantine, select the good rows with no condition, or use CONSTRAINT"
        yield rule.place_of(rule.parameters[0]).warning(message, hint)


def _unique_key(rule: Rule, ordered_key: Collection[str]) -> Iterator[Diagnostic]:
    on_key = {name.lower() for name in rule.parameters} == {name.lower() for name in ordered_key}
    if rule.type in ("IsUnique", "IsPrimaryKey") and on_key and rule.on_fail != "warn":
        message = "this quarantines every version of a key before order_by can pick the newest"
        yield rule.span.warning(message, "remove it: the key is checked anyway")


def unique_in_one_partition(
    ruleset: Ruleset, key: Collection[str], own_aliases: Collection[str] | None
) -> Iterator[Diagnostic]:
    """Unless the key, or a query of the other partitions, takes care of the whole table.

    `own_aliases` is None outside a project, where any subquery may be that one.
    """
    queries = [rule.parameters[0] for rule in ruleset.leaves() if rule.type == "CustomSql"]
    tables = ["(?!primary)"] if own_aliases is None else [rf"{re.escape(a)}\b" for a in own_aliases]
    across = " ".join(
        query.lower()
        for query in queries
        if any(re.search(rf"(?i)\b(from|join)\s++`?{table}", query) for table in tables)
    )
    for rule in ruleset.leaves():
        names = {name.lower() for name in rule.parameters}
        by_key = key and names >= {name.lower() for name in key}
        by_query = all(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", across) for name in names)
        if rule.type in ("IsUnique", "IsPrimaryKey") and not (by_key or by_query):
            message = f"{rule.type} sees one partition, so a value may come again in another"
            hint = "make these columns the key, or check a reference to the dataset itself"
            yield rule.span.note(message, hint)
