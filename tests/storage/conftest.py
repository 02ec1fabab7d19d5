import pytest
from support.servers import proxied_bucket


@pytest.fixture
def s3(monkeypatch):
    """A bucket's URL and its proxy. A request is retried once, to keep the tests short."""
    monkeypatch.setattr("dq.storage.objects.MOST_RETRIES", 1)
    monkeypatch.setattr("dq.storage.swap.PAUSE_SECONDS", 0)
    with proxied_bucket() as found:
        yield found
