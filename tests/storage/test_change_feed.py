"""What docs/stores.md says that a reader of curated's changes sees."""

import polars as pl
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
