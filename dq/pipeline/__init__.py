"""One date's way through the gate, as plain functions. The flows wrap them in tasks."""

import importlib
from typing import TYPE_CHECKING, Any

from dq.pipeline.due import Survey, overdue, survey
from dq.pipeline.work import Request, Work

if TYPE_CHECKING:
    from dq.pipeline.rehearsal import previews, rehearse
    from dq.pipeline.run import Begin, Steps, beginning, gate_date, run_dataset

__all__ = [
    "Begin",
    "Request",
    "Steps",
    "Survey",
    "Work",
    "beginning",
    "gate_date",
    "overdue",
    "previews",
    "rehearse",
    "run_dataset",
    "survey",
]


def __getattr__(name: str) -> Any:
    """A run that finds nothing new should not load the engine."""
    if name not in __all__:
        raise AttributeError(name)
    module = "rehearsal" if name in ("previews", "rehearse") else "run"
    return getattr(importlib.import_module(f"dq.pipeline.{module}"), name)
