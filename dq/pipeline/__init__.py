"""One attempt and the Choice. Start at `attempt.py`."""

# ruff: noqa: F401
from dq.pipeline.attempt import decide
from dq.pipeline.raw.due import Survey, overdue, survey
from dq.pipeline.run import gate_date, gate_dates, run_dataset
from dq.pipeline.run_context import Request, RunContext
