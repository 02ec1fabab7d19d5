"""The gate as Prefect flows. This package is the only part of dq that imports Prefect.

Names load on first use, so that settings are in place before Prefect reads them.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")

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
__all__ = [
    "NotPublished",
    "RulesFailed",
    "gate_date",
    "gate_dates",
    "launch",
    "reprocess",
    "run",
    "validate",
    "watch",
    "write_audit_publish",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"dq.flows.{_HOMES[name]}"), name)
