import logging

import pytest
from support.cluster import two_workers


@pytest.fixture(scope="module")
def cluster():
    with two_workers(silence_logs=logging.WARNING) as workers:
        yield workers


@pytest.fixture
def in_pieces(monkeypatch):
    """Every date and reference counts as large, and so does a second distinct value."""
    monkeypatch.setattr("dq.cluster.workers.DaskExecutor.small_bytes", 0)
    monkeypatch.setattr("dq.cluster.workers.DaskExecutor.small_shards", 0)
    monkeypatch.setattr("dq.rules.aggregates.FewDistinct.most", 1)
