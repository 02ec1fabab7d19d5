"""One attempt and the Choice. Start at `attempt.py`."""

from dq.pipeline.attempt import decide
from dq.pipeline.context import Request, RunContext
from dq.pipeline.dates import gate_date, gate_dates, run_dataset
from dq.pipeline.raw.due import Survey, overdue, survey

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
