"""Deletion vectors in a bucket."""

import polars as pl
import pytest
from support.project import OPEN_GATE, Project

from dq import storage


@pytest.mark.slow
def test_vectors_are_written_vacuumed_and_purged(s3, tmp_path):
    top = {"lake": f"{s3[0]}/lake"}
    project = Project(tmp_path, top=top, key="id", gate=OPEN_GATE, deletion_vectors=True)
    url = project.dataset.curated_url

    def vectors():
        return sum(file.url.endswith(".bin") for file in storage.at(url).walk(url))

    for day, ids in enumerate([range(6), [1], [2]], 1):
        project.deliver(f"2026-01-0{day}", pl.DataFrame({"id": ids, "day": day}))
        assert [attempt.outcome for attempt in project.run()] == ["published"]
    assert vectors() == 2
    assert project.dq("maintain", "--older-than", "0s") == 0 and vectors() == 1
    assert project.curated().sort("id")["day"].to_list() == [1, 2, 3, 1, 1, 1]
    assert project.dq("erase", "d", "--match", "id=1", "--reason", "a request") == 0
    assert project.curated().sort("id")["day"].to_list() == [1, 3, 1, 1, 1] and not vectors()
