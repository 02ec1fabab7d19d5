"""What an import has found so far: rules, settings, and the tests that have no equal."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from dq.config.document import Document, Place
from dq.core.errors import ConfigError, did_you_mean
from dq.dqdl import RulesetError
from dq.engine.diagnosis import require_runnable
from dq.operations.recommend.dqdl_text import Proposal, Section, comment, ruleset_text
from dq.rules.rulesets import parse

MAX_TESTS = 5_000
LEGEND = [
    "A rule without a label quarantines its failing rows. So that they do not block their date,",
    'DefaultLabels keeps it out of the score. "block" rules judge each date as a whole, and stop',
    'it when they fail; "warn" only reports.',
]


class NoEqual(Exception):
    """A test cannot be written as rules that mean the same. The message says why."""


@dataclass(frozen=True)
class Untranslated:
    line: int
    test: str
    reason: str


@dataclass
class Imported:
    name: str  # The model's.
    key: list[str]
    dialect: str | None  # Of the source's SQL, if it is known.
    source: str = ""  # The dbt source that it is a table of.
    columns: dict[str, Any] = field(default_factory=dict)
    references: dict[str, dict[str, str]] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    untranslated: list[Untranslated] = field(default_factory=list)
    translated: int = 0
    _written: set[Proposal] = field(default_factory=set)

    def add(
        self, line: int, test: str, translate: Callable[[], list[Proposal]], written: str = ""
    ) -> None:
        """Every test comes through here or `skip`. If it has no equal, `written` is kept too."""
        references = dict(self.references)
        try:
            rules = [_runnable(rule) for rule in translate()]
        except (NoEqual, ValidationError) as error:
            self.references = references
            self.skip(
                line, test + written, str(error) if isinstance(error, NoEqual) else _misuse(error)
            )
            return
        self.translated += 1
        new = [rule for rule in rules if rule not in self._written]
        self._written.update(new)
        self._note(f"Line {line}: {test}" + (" (covered above)" if rules and not new else ""), new)

    def skip(self, line: int, test: str, reason: str) -> None:
        self.untranslated.append(Untranslated(line, test, reason))
        self._note(f"Line {line}: NOT TRANSLATED: {test}: {reason}", [])

    def _note(self, remark: str, rules: list[Proposal]) -> None:
        if len(self.sections) >= MAX_TESTS:
            raise ConfigError(f"{self.name} has over {MAX_TESTS:,} tests; split them between files")
        self.sections.append(Section(remark, rules))

    def itself(self) -> str:
        """The alias of the dataset's other partitions."""
        alias = _alias(self.name)
        self.references[alias] = {"dataset": alias}
        return alias

    def other(self, name: str) -> str:
        """The alias of another model. Its whole table counts, as it did in the warehouse."""
        alias = _alias(name)
        self.references[alias] = {"dataset": alias, "as_of": "now"}
        return alias

    def settings(self) -> dict[str, Any]:
        """For the dataset's entry in dq.yaml."""
        found = {"key": self.key, "columns": self.columns, "references": self.references}
        return {name: value for name, value in found.items() if value}

    def ruleset(self, origin: str) -> str:
        sections = list(self.sections)
        if not self._written:
            sections.append(
                Section("A ruleset cannot be empty.", [Proposal("RowCount > 0", "block")])
            )
        heading = map(comment, [f"Imported from {self.name} in {origin}.", *LEGEND])
        text = ruleset_text([*heading, 'DefaultLabels = ["scored"="false"]'], sections)
        parse(text, "the imported rules")  # A ruleset has limits of its own.
        return text


def line_of(document: Document, place: Place) -> int:
    return int(document.locate(place).split(":")[-2])


def choose_model(names: list[str], wanted: str | None, path: str) -> int:
    """Its position. `source.table` may be asked for as `table`."""
    found = [n for n, name in enumerate(names) if wanted in (None, name)] or [
        n for n, name in enumerate(names) if name.endswith(f".{wanted}")
    ]
    if len(found) == 1:
        return found[0]
    if not names:
        raise ConfigError(f"{path} describes no model")
    choice = f"choose one with --model: {', '.join(names)}"
    if found:
        raise ConfigError(
            f"{path} has {len(found):,} models{f' named {wanted}' * bool(wanted)}; {choice}"
        )
    raise ConfigError(
        f'{path} has no model "{wanted}"; {did_you_mean(str(wanted), names) or choice}'
    )


def _alias(name: str) -> str:
    alias = re.sub(r"[^\w-]+", "_", name)
    return f"{alias}_table" if alias.lower() == "primary" else alias


def _runnable(rule: Proposal) -> Proposal:
    try:
        require_runnable(parse(f"Rules = [{rule}]"))
    except RulesetError as error:
        raise NoEqual(error.mistakes[0].message) from None
    return rule


def _misuse(error: ValidationError) -> str:
    """A test's arguments did not suit the function that translates it."""
    first = error.errors()[0]
    name = next(iter(first["loc"]), "its value")
    if first["type"] == "unexpected_keyword_argument":
        return f"its argument {name} has no equal"
    return f"it has no {name}" if "missing" in first["type"] else f"{name}: {first['msg']}"
