"""Rulesets from text and from files, checked against the rule types that exist."""

import functools
from collections.abc import Iterable

from dq import dqdl, storage
from dq.core.errors import ConfigError
from dq.dqdl import Diagnostic, Ruleset, RulesetError
from dq.rules.registry import signatures


@functools.lru_cache(maxsize=32)
def parse(text: str, source: str = "<rules>") -> Ruleset:
    """Read a ruleset, or raise a RulesetError with every mistake. `source` names it in messages."""
    ruleset, mistakes = salvage(text, source)
    if mistakes:
        raise RulesetError(mistakes)
    return ruleset


def salvage(text: str, source: str) -> tuple[Ruleset, list[Diagnostic]]:
    return dqdl.read(text, source, signatures())


def read_text(url: str) -> str:
    try:
        return storage.at(url).read(url).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{url} is not UTF-8 text; save it as UTF-8") from None


def load(urls: Iterable[str]) -> Ruleset:
    return dqdl.combine(parse(read_text(url), url) for url in urls)
