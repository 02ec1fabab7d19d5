from datetime import timedelta

import pytest
from support.kafka import MockKafka, avro, serializer
from support.project import Project

from dq import config

pytestmark = pytest.mark.slow


def test_a_stream_has_a_deployment_whose_flow_lands_it(tmp_path, server):
    from dq.flows import land, serve

    kafka = MockKafka()
    project = Project(tmp_path, stream=kafka.stream(schedule="*/5 * * * *"))
    served = {d.name: d for d in serve.deployments(config.load(project.path), timedelta(days=1))}
    assert served["d-land"].schedules[0].schedule.cron == "*/5 * * * *"
    kafka.send(serializer(project, avro(id="int"))({"id": 1}))
    states = [land.land(**served["d-land"].parameters, return_state=True) for _ in range(2)]
    assert [(state.name, state.message) for state in states] == [
        ("Landed", "landed 1 record of 2026-03-01"),
        ("UpToDate", "no new records"),
    ]
    project.configure(files="newest")
    assert land.land(**served["d-land"].parameters, return_state=True).name == "Error"
