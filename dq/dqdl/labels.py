"""Labels, and the one that says what a failing rule does."""

from typing import get_args

from lark import Tree

from dq.core.errors import did_you_mean
from dq.dqdl.literals import unquote
from dq.dqdl.ruleset import OnFail
from dq.dqdl.syntax import RulesFile, branches, leaves

MAX_LABELS = 10
MAX_KEY = 128
MAX_VALUE = 256


def read_labels(document: RulesFile, tree: Tree) -> dict[str, str]:
    """The pairs of `labels=[..]` or `DefaultLabels=[..]`."""
    labels: dict[str, str] = {}
    for pair in branches(branches(tree, "pairs")[0], "pair"):
        key, value = map(unquote, leaves(pair, "STRING"))
        if key in labels:
            raise document.mistake(pair, f'the label "{key}" is given twice')
        _check(document, pair, key, value)
        labels[key] = value
    if not 0 < len(labels) <= MAX_LABELS:
        raise document.mistake(tree, f"a list of labels holds 1 to {MAX_LABELS}")
    return labels


def _check(document: RulesFile, pair: Tree, key: str, value: str) -> None:
    if not 0 < len(key) <= MAX_KEY:
        raise document.mistake(pair, f"a label's key has 1 to {MAX_KEY} characters")
    if len(value) > MAX_VALUE:
        raise document.mistake(pair, f"a label's value has at most {MAX_VALUE} characters")
    if key == "on_fail" and value not in get_args(OnFail):
        message = 'on_fail is "block", "quarantine" or "warn"'
        raise document.mistake(pair.children[-1], message, did_you_mean(value, get_args(OnFail)))
    if key != "on_fail" and "".join(filter(str.isalpha, key.lower())) == "onfail":
        document.warn(
            pair.children[0], f'the label "{key}" does nothing', 'did you mean "on_fail"?'
        )
