"""Iceberg tables as data to check, to audit and to refer to."""

import json
import pickle
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import manifest
from pyiceberg.typedef import Record
from support.iceberg import catalog_of
from support.project import OPEN_GATE, Project

import dq
from dq.cli import main
from dq.core.errors import DqError
from dq.ingest import open_data
from dq.lake.tables.iceberg.draft import Draft
from dq.lake.tables.iceberg.manifests import contents_of

DAY = "2026-06-01"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def people(project):
    rows = pa.table({"id": [1, 2, 3], "region": ["eu", "eu", "us"]})
    catalog = catalog_of(project.dataset.project)
    catalog.create_namespace("crm")
    table = catalog.create_table("crm.people", rows.schema)
    table.update_spec().add_identity("region").commit()
    table.append(rows)
    return table


def ids(data):
    return sorted(dq.evaluate(data, "Rules = [RowCount > 0]").rows()["id"])


def add_delete_file(table, content, branch="main"):
    """Deletes the first row of the region "eu". pyiceberg writes no delete files itself."""
    [task] = table.scan("region = 'eu'").plan_files()
    path = f"{table.location()}/deletes.parquet"
    pq.write_table(pa.table({"file_path": [task.file.file_path], "pos": [0]}), path)
    file = manifest.DataFile.from_args(
        content=content,
        file_path=path,
        file_format=manifest.FileFormat.PARQUET,
        partition=Record("eu"),
        record_count=1,
        file_size_in_bytes=Path(path).stat().st_size,
        equality_ids=[1],
    )
    file.spec_id, draft = task.file.spec_id, Draft(table)
    deletes = manifest.ManifestContent.DELETES
    with mock.patch.object(manifest.ManifestWriterV2, "content", lambda _: deletes):
        draft.point(branch, draft.snapshot(contents_of(table.current_snapshot(), table.io), [file]))
    draft.commit()


def test_a_folder_or_a_metadata_file_is_read_as_the_table_and_not_as_its_files(project, people):
    first = people.metadata_location
    people.delete("id = 2")
    people.update_schema().rename_column("id", "old").commit()
    people.update_schema().rename_column("old", "id").add_column("x", people.schema().fields[0].field_type).commit()  # fmt: skip
    assert (ids(first), ids(people.location())) == ([1, 2, 3], [1, 3])
    assert main(["check", people.location(), "--rules", str(project.folder / "rules.dqdl")]) == 0
    shards = pickle.loads(pickle.dumps(open_data(people.location()).shards))
    assert sum(batch.rows.height for shard in shards for batch in shard.read(["x"])) == 2


def test_metadata_that_was_never_committed_is_not_read_in_silence(project, people, caplog):
    oldest = min(Path(people.location(), "metadata").glob("*.json"))
    oldest.with_name("00009-lost.metadata.json").write_bytes(oldest.read_bytes())
    assert ids(people.location()) == [1, 2, 3]
    (project.folder / "lake/catalog.db").unlink()
    assert ids(people.location()) == [] and "a failed commit" in caplog.text
    oldest.with_name("00009-rival.metadata.json").write_bytes(oldest.read_bytes())
    with pytest.raises(DqError, match="only its catalog knows"):
        ids(people.location())


def test_position_deletes_are_applied(people):
    add_delete_file(people, manifest.DataFileContent.POSITION_DELETES)
    assert ids(people.location()) == [2, 3]
    assert dq.evaluate(people.location(), "Rules = [RowCount = 2]").passed


def test_equality_deletes_are_refused(people):
    add_delete_file(people, manifest.DataFileContent.EQUALITY_DELETES)
    with pytest.raises(DqError, match="equality delete files"):
        ids(people.location())


def test_wap_refuses_a_branch_with_delete_files_and_keeps_those_of_main(project, people, capsys):
    wap = ["wap", "crm.people", "--rules", project.folder / "rules.dqdl", "--branch"]
    people.append(pa.table({"id": [4], "region": ["eu"]}), branch="appended")
    add_delete_file(people, manifest.DataFileContent.POSITION_DELETES, "deleted")
    assert project.dq(*wap, "deleted") == 2 and "delete files" in capsys.readouterr().err
    add_delete_file(people, manifest.DataFileContent.POSITION_DELETES)
    assert project.dq(*wap, "appended") == 0
    assert sorted(people.refresh().scan().to_arrow()["id"].to_pylist()) == [2, 3, 4]


@pytest.mark.parametrize("name", ["iceberg:crm.people", "lake/crm/people"])
def test_as_a_reference_and_in_an_audit(project, people, capsys, name):
    (project.folder / "audit.dqdl").write_text("Rules = [RowCount = 2]")
    audit = {"table": name, "rules": "audit.dqdl", "partitions": {"region": "eu"}}
    project.top["audits"] = {"people": audit}
    project.configure(references={"people": name}, gate=OPEN_GATE)
    assert project.dq("audit", "people", "--json") == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 2

    project.set_rules('ReferentialIntegrity "id" "people.id" = 1')
    project.deliver(DAY, "id\n1\n3\n9\n")
    assert project.reprocess(DAY).rows.published == 2
    people.delete("id = 3")
    assert project.reprocess(DAY).rows.published == 1


def test_a_blocked_branch_can_be_read_by_name(tmp_path):
    project = Project(tmp_path, "RowCount > 5", format="iceberg")
    project.deliver(DAY, "id\n7\n")
    project.run()
    name = "iceberg:curated.d@staging_2026_06_01_1"
    assert ids(open_data(name, catalog=project.dataset.project.catalog)) == [7]


WITHOUT_THE_EXTRA = """
import sys
sys.modules["pyiceberg"] = None  # Importing it now fails.
from dq import config, pipeline
from dq.cli import main
assert [a.outcome for a in pipeline.run_dataset(config.load().dataset("d"))] == ["published"]
assert main(["maintain"]) == main(["check", "lake/curated/d", "--rules", "rules.dqdl"]) == 0
assert main(["check", "lake/crm/people", "--rules", "rules.dqdl"]) == 2
assert main(["wap", "crm.people", "--branch", "b", "--rules", "rules.dqdl"]) == 2
assert main(["maintain", "--config", "other/dq.yaml"]) == 2
"""


def test_without_the_extra_the_rest_works_and_the_message_says_what_to_install(project, people):
    project.deliver(DAY, "id\n1\n")
    Project(project.folder / "other", format="iceberg")
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count('pip install "dq-gate[iceberg]"') == 3
