"""What the docs say that a reader of curated's changes sees."""

import polars as pl
import pytest
from deltalake import DeltaTable
from support.project import Project


def test_a_rewritten_file_shows_as_deletes_and_inserts(tmp_path):
    project = Project(tmp_path, key=["id"])
    project.deliver("2026-06-01", "id,v\n1,a\n2,a\n")
    project.run()
    DeltaTable(url := project.dataset.curated_url).alter.set_table_properties(
        {"delta.enableChangeDataFeed": "true"}
    )
    project.deliver("2026-06-02", "id,v\n1,b\n3,b\n")
    [attempt] = project.run()
    feed = pl.DataFrame(DeltaTable(url).load_cdf(attempt.curated_version))
    assert sorted(feed.select("_change_type", "id", "v").rows()) == [
        ("delete", 1, "a"),
        ("delete", 2, "a"),
        ("insert", 1, "b"),
        ("insert", 2, "a"),
        ("insert", 3, "b"),
    ]


def test_a_reader_fails_at_an_erasure_and_can_go_on_after_it(tmp_path):
    project = Project(tmp_path, key=["id"])
    project.deliver("2026-06-01", "id,v\n1,a\n2,a\n")
    project.run()
    table = DeltaTable(url := project.dataset.curated_url)
    table.alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    assert project.dq("erase", "d", "--match", "id=1", "--reason", "a request") == 0
    with pytest.raises(Exception, match="dt=2026-06-01/part-"):
        DeltaTable(url).load_cdf(table.version() + 1).read_all()
    reloaded = DeltaTable(url).version()
    project.deliver("2026-06-02", "id,v\n3,b\n")
    project.run()
    feed = pl.DataFrame(DeltaTable(url).load_cdf(reloaded + 1))
    assert feed.select("_change_type", "id").rows() == [("insert", 3)]
