"""DQDL text to a typed ruleset. Knows no data."""

from collections.abc import Iterable, Mapping

from dq.dqdl.diagnostics import Diagnostic, RulesetError
from dq.dqdl.items import constraint
from dq.dqdl.ruleset import Rule, Ruleset, Signature
from dq.dqdl.sections import SectionReader, checked
from dq.dqdl.syntax import RulesFile

__all__ = [
    "Diagnostic",
    "Rule",
    "Ruleset",
    "RulesetError",
    "combine",
    "constraint",
    "read",
]


def read(
    text: str, source: str, types: Mapping[str, Signature]
) -> tuple[Ruleset, list[Diagnostic]]:
    """The rules that are sound, and the mistakes in the others."""
    file = RulesFile(text, source)
    return SectionReader(file, types).ruleset(), file.mistakes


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
