"""The flows on a cluster."""

from datetime import date

import pytest
from support.prefect_server import prefect_server
from support.project import Project

from dq import flows
from dq.cluster.workers import DaskExecutor
from dq.flows.connection import using

pytestmark = pytest.mark.slow


def test_a_flow_uses_the_cluster_of_its_settings_or_of_its_task_runner(
    tmp_path, cluster, in_pieces, monkeypatch
):
    from prefect_dask import DaskTaskRunner

    started, start = [], DaskExecutor.lookups
    monkeypatch.setattr(DaskExecutor, "lookups", lambda *call: started.append(1) or start(*call))
    project = Project(tmp_path, dask=cluster.address)
    days = [date(2026, 1, number) for number in (1, 2, 3)]
    for day in days:
        project.deliver(day, "x\n1\n")
    with using(f"{prefect_server().url}/api"):
        flows.gate_dates("d", days[:2], str(project.path))
        project.configure(dask=None)
        runner = DaskTaskRunner(address=cluster.address)
        flows.run.with_options(task_runner=runner)("d", config=str(project.path))
    assert (len(started), project.curated().height) == (3, 3)
