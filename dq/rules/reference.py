"""Prints docs/reference/rules.md from the registry: python -m dq.rules.reference"""

import inspect
from collections.abc import Iterator
from itertools import groupby

from dq.dqdl.ruleset import EXPECT
from dq.rules.registry import RuleType, rule_types

INTRODUCTION = """\
# Rule reference

Generated from the rule types by `python -m dq.rules.reference > docs/reference/rules.md`.
[dqdl.md](dqdl.md) describes conditions, clauses and the rest of the language.

A rule with *row results* passes or fails each row, so its failing rows can be quarantined.
"""


def markdown() -> str:
    types = sorted(rule_types().values(), key=lambda each: each.measure.__module__)
    index = ["| Family | Rule types |", "|---|---|"]
    sections: list[str] = []
    for module, members in groupby(types, lambda each: inspect.getmodule(each.measure)):
        family, listed = str(module and module.__name__).rpartition(".")[2], list(members)
        title = "SQL" if family == "sql" else family.capitalize()
        names = [each.signature.name for each in listed]
        index.append(f"| {title} | {', '.join(f'[{n}](#{n.lower()})' for n in names)} |")
        sections += [f"## {title}", inspect.getdoc(module) or ""]
        sections += [paragraph for each in listed for paragraph in _entry(each)]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(index), *sections]) + "\n"


def _entry(kind: RuleType) -> Iterator[str]:
    signature = kind.signature
    usage = [signature.usage] if signature.rule and signature.name != EXPECT else []
    yield f"### {signature.name}"
    yield "\n".join(["```", *usage, kind.example, "```"])
    yield inspect.getdoc(kind.measure) or ""
    features = {
        "row results": signature.rows,
        "`where`": signature.where,
        "`with threshold`": signature.threshold,
        "use as an analyzer" if signature.rule else "use only as an analyzer": signature.analyzer,
    }
    facts = {
        "Supports": [name for name, present in features.items() if present],
        "Tags": [f"`{tag}`" for tag in signature.tags],
        "Metrics": [*kind.revealing, *kind.metrics],
    }
    if lines := [f"- {name}: {', '.join(items)}." for name, items in facts.items() if items]:
        yield "\n".join(lines)


if __name__ == "__main__":
    print(markdown(), end="")
