"""A data-quality gate for data lakes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq.api import evaluate
    from dq.dqdl import Ruleset, RulesetError, parse
    from dq.errors import DqError
    from dq.expectations import (
        expect,
        expect_all,
        expect_all_or_drop,
        expect_all_or_fail,
        expect_or_drop,
        expect_or_fail,
    )
    from dq.result import Result

__all__ = [
    "DqError",
    "Result",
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
]

# Imported on first use, so that `dq --help` does not wait for Polars.
_HOMES = {
    **dict.fromkeys(__all__, "expectations"),
    **dict.fromkeys(["Ruleset", "RulesetError", "parse"], "dqdl"),
    **{"DqError": "errors", "Result": "result", "evaluate": "api"},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dq' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dq.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
