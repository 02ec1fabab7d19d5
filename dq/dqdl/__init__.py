"""DQDL text to a typed ruleset. Knows no data."""

import functools
from collections.abc import Iterable

from dq.dqdl.diagnostics import Diagnostic, RulesetError
from dq.dqdl.items import constraint
from dq.dqdl.model import Rule, Ruleset
from dq.dqdl.sections import SectionReader, checked
from dq.dqdl.syntax import Document

__all__ = [
    "Diagnostic",
    "Rule",
    "Ruleset",
    "RulesetError",
    "combine",
    "constraint",
    "parse",
    "salvage",
]


@functools.lru_cache(maxsize=32)
def parse(text: str, source: str = "<rules>") -> Ruleset:
    """Read a ruleset, or raise a RulesetError with every mistake. `source` names it in messages."""
    ruleset, mistakes = salvage(text, source)
    if mistakes:
        raise RulesetError(mistakes)
    return ruleset


def salvage(text: str, source: str) -> tuple[Ruleset, list[Diagnostic]]:
    """The rules that are sound, and the mistakes in the others."""
    from dq.rules.registry import signatures  # Rule types are written in terms of this package.

    document = Document(text, source)
    return SectionReader(document, signatures()).ruleset(), document.mistakes


def combine(rulesets: Iterable[Ruleset]) -> Ruleset:
    """Several rules files as one. Constants and default labels stay within their own file."""
    parts = list(rulesets)
    return checked(
        Ruleset(
            tuple(rule for part in parts for rule in part.rules),
            tuple(analyzer for part in parts for analyzer in part.analyzers),
            "\n".join(part.text for part in parts),
            tuple(warning for part in parts for warning in part.warnings),
        )
    )
