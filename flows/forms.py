"""A partition as a form has it: a date, and an hour or a file."""

import datetime as dt
from typing import Any

from prefect.runtime import flow_run

from dq.core.errors import BadRequest
from dq.core.partition import DATE_LENGTH, Partition
from dq.notify.wording import one_line

LONGEST_NAME = 200  # Of a run or a task.


def fields_of(partition: Partition) -> dict[str, Any]:
    fields: dict[str, Any] = {"date": str(partition.date)}
    if partition.unit == "hour":
        fields["hour"] = partition.hour
    if partition.unit == "file":
        fields["file"] = partition.id[DATE_LENGTH + 1 :]
    return fields


def partition_of(date: dt.date, hour: int | None, file: str) -> Partition:
    if file and hour is not None:
        raise BadRequest("give an hour or a file, not both")
    if hour not in (None, *range(24)):
        raise BadRequest(f"hour is {hour}; give one from 0 to 23")
    for whole in (file, f"{date}/{file}"):  # As messages name one with no date, and as links do.
        if whole.startswith(f"{date}/@") and Partition(whole).arrival:
            return Partition(whole)
    return Partition.of_file(date, file) if file else Partition.of(date, hour)


def name_of(*words: object) -> str:
    return one_line(" ".join(map(str, words)), LONGEST_NAME)


def run_name(*before: str) -> str:
    """From the running flow's parameters, which nobody has checked yet."""
    given = flow_run.parameters
    hour, file = given.get("hour"), given.get("file")
    within = f"/{file}" if file else "" if hour is None else f"T{hour:0>2}"
    return name_of(*before, given["dataset"], f"{given['date']}{within}")
