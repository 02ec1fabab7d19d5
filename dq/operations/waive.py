"""Works out which rule or limit a waiver means."""

from dq import dqdl
from dq.config import Dataset
from dq.errors import ConfigError, DqError, did_you_mean
from dq.lake.waivers import LIMITS
from dq.pipeline import inputs


def target_of(dataset: Dataset, given: str) -> str:
    """A limit's name, or a rule by its text, number, name or a part that only it has."""
    if given in LIMITS:
        return given
    rules = inputs.ruleset_of(dataset).rules
    wanted = _normalised(given)
    exact = [
        rule.text
        for number, rule in enumerate(rules, 1)
        if wanted in (rule.text, rule.name, str(number), f"Rule_{number}")
    ]
    found = list(dict.fromkeys(exact or [r.text for r in rules if given.lower() in r.text.lower()]))
    if len(found) == 1:
        return found[0]
    if found:
        raise ConfigError(f"{given!r} fits several rules; say which:\n  " + "\n  ".join(found[:20]))
    hint = did_you_mean(given, [*LIMITS, *(rule.text for rule in rules)])
    limits = f"give a rule's text or number, or one of {', '.join(LIMITS)}"
    raise ConfigError(f"{dataset.name} has no rule or limit {given!r}; {hint or limits}")


def _normalised(text: str) -> str:
    try:
        return dqdl.parse(f"Rules = [ {text} ]").rules[0].text
    except DqError:
        return text
