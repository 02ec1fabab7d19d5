"""A data-quality gate for data lakes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq.api.evaluation import evaluate
    from dq.api.expectations import (
        expect,
        expect_all,
        expect_all_or_drop,
        expect_all_or_fail,
        expect_or_drop,
        expect_or_fail,
    )
    from dq.api.result import Result, RulesFailed
    from dq.core.errors import DqError
    from dq.dqdl import Ruleset, RulesetError
    from dq.rules.plugins import rule_type
    from dq.rules.rulesets import parse

__all__ = [
    "DqError",
    "Result",
    "RulesFailed",
    "Ruleset",
    "RulesetError",
    "evaluate",
    "expect",
    "expect_all",
    "expect_all_or_drop",
    "expect_all_or_fail",
    "expect_or_drop",
    "expect_or_fail",
    "parse",
    "rule_type",
]

# Imported on first use, so that `dq --help` does not wait for Polars.
_HOMES = {
    **dict.fromkeys(__all__, "expectations"),
    **dict.fromkeys(["Ruleset", "RulesetError"], "dqdl"),
    **dict.fromkeys(["Result", "RulesFailed"], "api.result"),
    **{"DqError": "core.errors", "evaluate": "api.evaluation"},
    **{"parse": "rules.rulesets", "rule_type": "rules.plugins"},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dq' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dq.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
