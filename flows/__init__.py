"""The gate as Prefect flows. This package is the only part of dq that imports Prefect.

Names load on first use, so that Prefect is imported only when a flow is to run.
"""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

# ruff: noqa: F401
if TYPE_CHECKING:
    from dq.flows.gate import gate_date, gate_dates, reprocess, run
    from dq.flows.launcher import launch
    from dq.flows.states import NotPublished
    from dq.flows.validation import RulesFailed, validate
    from dq.flows.wap import write_audit_publish
    from dq.flows.watchdog import watch

_HOMES = {
    **dict.fromkeys(["gate_date", "gate_dates", "reprocess", "run"], "gate"),
    **dict.fromkeys(["RulesFailed", "validate"], "validation"),
    "NotPublished": "states",
    "launch": "launcher",
    "watch": "watchdog",
    "write_audit_publish": "wap",
}
__all__ = list(_HOMES)


@contextmanager
def untracked() -> Iterator[None]:
    """Prefect has no other switch for its usage reports. The environment is left as it was."""
    if unset := "DO_NOT_TRACK" not in os.environ:
        os.environ["DO_NOT_TRACK"] = "1"
    try:
        yield
    finally:
        if unset:
            os.environ.pop("DO_NOT_TRACK", None)


@untracked()
def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"dq.flows.{_HOMES[name]}"), name)
