"""Workers read and extend deletion vectors, as one process does."""

import polars as pl
import pytest
from support.project import OPEN_GATE, Project

from dq.lake import Lake


@pytest.mark.slow
def test_workers_extend_the_vectors_that_earlier_dates_left(tmp_path, cluster, in_pieces):
    project = Project(
        tmp_path, key="id", gate=OPEN_GATE, deletion_vectors=True, dask=cluster.address
    )
    for day, ids in enumerate([range(6), [1, 4, 6], [2, 4]], 1):
        project.deliver(f"2026-01-0{day}", pl.DataFrame({"id": ids, "day": day}))
        assert [attempt.outcome for attempt in project.run()] == ["published"]
    assert project.curated().sort("id")["day"].to_list() == [1, 2, 3, 1, 3, 1, 2]
    files = Lake(project.dataset).curated.table.files()
    assert sorted(file.vector.rows for file in files if file.vector) == [1, 3]
