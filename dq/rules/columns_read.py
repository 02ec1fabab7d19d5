"""The columns that a rule is about, from its text alone."""

from collections.abc import Iterator

from dq.dqdl import Rule
from dq.rules.registry import signatures
from dq.rules.rulesets import salvage

COLUMN_PARAMETERS = ("column", "columns", "more", "first", "second", "keys")
COMMA_SEPARATED = ("ReferentialIntegrity", "DatasetMatch")


def columns_of(text: str) -> list[str]:
    """None for a rule whose type is not loaded."""
    whole = text if text.upper().startswith("CONSTRAINT ") else f"Rules = [ {text} ]"
    leaves = (leaf for rule in salvage(whole, "")[0].rules for leaf in rule.leaves())
    return list(dict.fromkeys(name for leaf in leaves for name in _of_leaf(leaf)))


def _of_leaf(rule: Rule) -> Iterator[str]:
    if queries := [text for text, _ in rule.sql() if text != rule.where]:
        from dq import sql

        yield from sql.columns_of(queries[0])
        return
    if rule.type == "DetectAnomalies":
        yield from rule.parameters[1:]
        return
    roles = [role.strip('[]". ') for role in signatures()[rule.type].parameters]
    for index, given in enumerate(rule.parameters):
        if roles[min(index, len(roles) - 1)] in COLUMN_PARAMETERS:
            listed = given.split(",") if rule.type in COMMA_SEPARATED else [given]
            yield from (name.partition("->")[0].strip() for name in listed)
