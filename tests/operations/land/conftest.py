import pytest
from support.kafka import MockKafka
from support.project import Project


@pytest.fixture
def kafka():
    return MockKafka()


@pytest.fixture
def project(tmp_path, kafka):
    return Project(tmp_path, stream=kafka.stream())
