import pytest
from support.command import alerts, p  # noqa: F401
from support.prefect_server import prefect_server


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Commands use the tests' shared server, in this process and in others."""
    from dq.flows.connection import using

    monkeypatch.setenv("PREFECT_API_URL", api := f"{prefect_server().url}/api")
    with using(api):
        yield
