"""Change records, and `input_file_name()`, give the same lake with `dask:` as without."""

import gzip

import pytest
from support.cluster import contents, recorded
from support.debezium import FIELDS, Orders, as_avro, as_json, with_schema
from support.project import Project


@pytest.mark.slow
def test_debeziums_records_are_gated_as_on_one_machine(tmp_path, cluster):
    source, settings = Orders(), {"changes": "debezium", "key": "id"}
    settings["select"] = "*, input_file_name() as file"
    alone = Project(tmp_path / "alone", **settings)
    spread = Project(tmp_path / "spread", top={"dask": cluster.address}, **settings)
    for day, records in zip(("2026-06-01", "2026-06-02"), source.days, strict=False):
        text = as_json(*(with_schema(record, FIELDS) for record in records[:22]))
        packed, avro = gzip.compress(text.encode()), as_avro(records[22:], FIELDS)
        for project in (alone, spread):
            project.deliver(day, packed, "a.jsonl.gz")
            project.deliver(day, avro, "b.avro")
    assert recorded(spread.run()) == recorded(alone.run())
    assert contents(spread) == contents(alone)
    rows = spread.curated()
    notes = {key: row["notes"] for key, row in source.tables[1].items()}
    assert dict(rows.select("id", "notes").rows()) == notes
    assert rows["file"].str.tail(4).unique().sort().to_list() == ["avro", "l.gz"]
