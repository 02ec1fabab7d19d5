"""One attempt and the Choice. Start at `attempt.py`."""

from dq.pipeline.attempt import decide
from dq.pipeline.raw.due import Survey, overdue, survey
from dq.pipeline.run import gate_date, gate_dates, run_dataset
from dq.pipeline.run_context import Request, RunContext

__all__ = [
    "Request",
    "RunContext",
    "Survey",
    "decide",
    "gate_date",
    "gate_dates",
    "overdue",
    "run_dataset",
    "survey",
]
