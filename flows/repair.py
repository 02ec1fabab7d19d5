"""`dq repair` as a flow, so that the UI can take an edited export."""

import re
from typing import Any, Literal

from prefect import get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed

from dq import storage
from dq.config import Project, load
from dq.core.errors import BadRequest
from dq.flows import batch
from dq.flows.definition import flow
from dq.lake import Lake
from dq.operations import repair as repairing
from dq.operations.edits import read_edits
from dq.operations.export import WRITERS
from dq.operations.respelling import Habits
from dq.pipeline import Request

BUCKET = re.compile(r"(?:s3|gs|abfss)://[a-z0-9][a-z0-9._-]*(?:@(?P<host>[a-z0-9.-]+))?")


@flow("dq-repair", "repair {dataset}")
def repair(
    dataset: str,
    file: str,
    by: str = "",
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
    config: str = "dq.yaml",
) -> Any:
    """Take back an edited export of quarantine, and gate its dates again.

    Args:
        dataset: Its name in dq.yaml.
        file: The .xlsx, .csv or .parquet file: a path from dq.yaml's folder, or a store's URL.
        by: Your name. The lake keeps it, or else this run's id.
        decimal: The file's decimal mark, if a number can be read in two ways.
        date_format: The pattern of its dates, such as %d/%m/%Y, if they can.
        encoding: That of a CSV file.
        config: The path of dq.yaml.
    """
    lake = Lake(load(config).dataset(dataset))
    url = located(lake.dataset.project, file)
    edits = read_edits(lake, url, encoding, Habits(decimal, date_format))
    submission = repairing.compare(lake, edits.rows, edits.habits)
    partitions = repairing.to_gate(lake, submission)
    repairing.store(lake, submission, by.strip() or f"flow run {flow_run.id}")
    get_run_logger().info("%s; %d column(s) ignored as notes", submission, len(edits.notes))
    if not partitions:
        name = "Stored" if submission.corrections else "Unchanged"
        return Completed(name=name, message=str(submission))
    return batch.gate(config, dataset, Request("repair"), lambda _: partitions)


def located(project: Project, file: str) -> str:
    """The text comes from a form, and the worker's credentials go to whatever host it names."""
    if not (file := file.strip()).lower().endswith(tuple(WRITERS)):
        raise BadRequest("file: name an edited export, which ends in .xlsx, .csv or .parquet")
    if "://" not in file:
        return project.locate(file)
    if not (bucket := BUCKET.fullmatch(storage.split(file)[0])):
        raise BadRequest("file: give a path, or a URL such as s3://, gs:// or abfss://BUCKET/FILE")
    own = [project.lake, *(dataset.raw for dataset in project.datasets.values())]
    if bucket["host"] not in {None, *(storage.split(url)[0].partition("@")[2] for url in own)}:
        raise BadRequest("file: put it in a storage account that the lake or the raw files are in")
    return file
