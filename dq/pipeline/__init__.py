"""One attempt and the Choice. Start at `attempt.py`."""

# ruff: noqa: F401
from dq.pipeline.attempt import decide
from dq.pipeline.raw.deadlines import overdue
from dq.pipeline.raw.due import Survey, survey
from dq.pipeline.run import gate_date, gate_dates, run_dataset
from dq.pipeline.run_context import Request, RunContext
