"""A document's sections to a ruleset."""

import re
from collections.abc import Callable, Iterable, Mapping

from lark import Token, Tree

from dq.core.errors import did_you_mean
from dq.dqdl.conditions import ConditionReader, contents
from dq.dqdl.diagnostics import RulesetError, mistake
from dq.dqdl.items import ItemReader
from dq.dqdl.labels import read_labels
from dq.dqdl.literals import unquote
from dq.dqdl.ruleset import Rule, Ruleset, Signature
from dq.dqdl.syntax import RulesFile, branches, leaves, read_tree

MAX_RULES = 2000
MAX_OPERANDS = 10_000
ORDER = ("Metadata", "DataSources", "constants", "DefaultLabels", "Rules", "Analyzers")
# Each dictionary's keys, and whether they hold a list.
DICTIONARIES = {
    "Metadata": {"Version": False},
    "DataSources": {"Primary": False, "AdditionalDataSources": True},
}
ITEMS = ("simple", "group", "any_of", "all_of", "constraint")


class SectionReader:
    def __init__(self, document: RulesFile, signatures: Mapping[str, Signature]) -> None:
        self.document = document
        self.constants: dict[str, str | tuple[str, ...]] = {}
        self.items = ItemReader(document, signatures, ConditionReader(document, self.constants), {})
        self.rules: list[Rule] = []
        self.analyzers: list[Rule] = []
        self.reached = -1

    def ruleset(self) -> Ruleset:
        """The items that are sound. Mistakes are left in the document."""
        document = self.document
        try:
            for section in read_tree(document).children:
                self._carrying_on(self._section, section)
            if not (document.mistakes or self.rules or self.analyzers):
                hint = "write Rules = [ RowCount > 0 ]"
                raise mistake(document.at(0), "a ruleset needs at least one rule or analyzer", hint)
            rules, analyzers = tuple(self.rules), tuple(self.analyzers)
            return checked(Ruleset(rules, analyzers, document.text, tuple(document.warnings)))
        except RulesetError as fatal:
            document.mistakes += fatal.mistakes
            return Ruleset(())

    def _carrying_on(self, read: Callable[[Tree], object], tree: Tree) -> None:
        try:
            read(tree)
        except RulesetError as error:
            self.document.record(error)

    def _section(self, tree: Tree) -> None:
        if tree.data != "loose_constraint":
            self._carrying_on(self._check_order, tree)
        match tree.data:
            case "dictionary":
                self._dictionary(tree)
            case "constant":
                self._constant(tree)
            case "default_labels":
                self.items.default_labels = read_labels(self.document, tree)
            case _:
                read = self._analyzer if tree.data == "analyzers" else self._rule
                for item in branches(tree, *ITEMS):
                    self._carrying_on(read, item)

    def _rule(self, tree: Tree) -> None:
        self.rules.append(self.items.rule(tree))

    def _analyzer(self, tree: Tree) -> None:
        self.analyzers.append(self.items.analyzer(tree))

    def _check_order(self, tree: Tree) -> None:
        place = ORDER.index("constants" if tree.data == "constant" else str(tree.children[0]))
        if place < self.reached or (place == self.reached and tree.data != "constant"):
            hint = f"each comes once, in this order: {', '.join(ORDER)}"
            raise self.document.mistake(tree.children[0], "this section is out of place", hint)
        self.reached = place

    def _dictionary(self, tree: Tree) -> None:
        name, entries = str(tree.children[0]), branches(tree, "entry")
        if not entries:
            raise self.document.mistake(tree, f"{name} cannot be empty")
        keys = DICTIONARIES[name]
        for entry in entries:
            key = unquote(leaves(entry, "STRING")[0])
            if key not in keys:
                message = f"{name} takes only {' and '.join(keys)}"
                raise self.document.mistake(entry.children[0], message, did_you_mean(key, keys))
            if keys[key] != bool(branches(entry, "strings")):
                message = f"{key} is {'a list of strings' if keys[key] else 'a string'}"
                raise self.document.mistake(entry.children[1], message)

    def _constant(self, tree: Tree) -> None:
        word, _, value = tree.children
        name = str(word)
        if name in self.constants:
            raise self.document.mistake(word, f"the constant {name} is defined twice")
        listed = isinstance(value, Tree) and value.data == "list"
        items = contents(value) if listed else [value]
        strings = [str(item) for item in items if isinstance(item, Token) and item.type == "STRING"]
        # Defined even if wrong, so that its uses are not reported as well.
        self.constants[name] = tuple(strings or ['""']) if listed else "".join(strings) or '""'
        if name[0] in "_.":
            raise self.document.mistake(word, "a constant's name cannot start with _ or .")
        if not strings or len(strings) < len(items):
            raise self.document.mistake(value, "a constant holds a string or a list of strings")
        if any(re.search(r"\$[A-Za-z]", string) for string in strings):
            raise self.document.mistake(value, "a constant cannot refer to another with $name")


def checked(ruleset: Ruleset) -> Ruleset:
    """Apply the limits that concern a ruleset as a whole."""
    _at_most(MAX_RULES, ruleset.rules, "rules")
    _at_most(MAX_RULES, ruleset.analyzers, "analyzers")
    _at_most(MAX_OPERANDS, ruleset.leaves(), "rules, counting those within composites")
    named: dict[str | None, Rule] = {}
    for rule in ruleset.rules:
        if rule.name and named.setdefault(rule.name, rule) is not rule:
            raise mistake(rule.span, f"there is already a constraint named {rule.name}")
    return ruleset


def _at_most(limit: int, rules: Iterable[Rule], noun: str) -> None:
    if excess := list(rules)[limit:]:
        raise mistake(excess[0].span, f"a ruleset holds at most {limit:,} {noun}", "split it")
