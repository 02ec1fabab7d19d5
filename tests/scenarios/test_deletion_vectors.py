"""`deletion_vectors: true`: replaced rows are marked where they lie, and nothing else differs."""

import base64
import json
import random
import struct
import uuid
import zlib
from datetime import UTC, datetime

import polars as pl
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyroaring import BitMap64
from support.command import LOOSE, Project, day, table

from dq import config
from dq.lake import Lake
from dq.lake.tables import table as tables
from dq.storage.deletion_vector import B85, Z85, Vector

HOURS = {"raw": "raw/d/dt={date}/{date:%H}/*", "unit": "hour"}


def rows(ids, value):
    return table("id,v", [(each, f"{value}{each}") for each in ids])


def curated(p):
    return p.folder / "lake/curated/d"


def stored(p):
    return Lake(config.load(p.folder / "dq.yaml").dataset("d")).curated.table.stored


def marked(p):
    """How many rows each vector has."""
    return sorted(file.vector.rows for file in stored(p).files() if file.vector)


def protocol(p):
    found = DeltaTable(curated(p)).protocol()
    return found.min_reader_version, found.min_writer_version


def last_commit(p):
    return [json.loads(line) for line in max(curated(p).glob("_delta_log/*.json")).open()]


def commit(p, *actions):
    path = curated(p) / f"_delta_log/{DeltaTable(curated(p)).version() + 1:020}.json"
    path.write_text("\n".join(map(json.dumps, actions)))


def holds(p, **values):
    """Polars, deltalake and `dq verify` all find these ids with each value."""
    wanted = sorted((each, f"{value}{each}") for value, ids in values.items() for each in ids)
    assert p.rows("id", "v") == wanted
    assert sorted(pl.read_delta(str(curated(p))).select("id", "v").rows()) == wanted
    assert pl.scan_delta(str(curated(p))).select(pl.len()).collect().item() == len(wanted)
    assert p.dq("verify", "d").code == 0


def started(p, **settings):
    p.configure(key=["id"], gate=LOOSE, **{"deletion_vectors": True} | settings)


@pytest.fixture
def updated(p):
    started(p)
    p.deliver(1, rows(range(6), "old"))
    assert p.gate(2, rows([1, 4], "new")).code == 0
    assert marked(p) == [2]
    return p


def test_a_file_stays_and_its_vector_grows(updated):
    p, [first] = updated, curated(updated).glob(f"dt={day(1)}/*")
    assert p.gate(3, rows([2, 4, 5], "last")).code == 0
    assert list(first.parent.iterdir()) == [first] and marked(p) == [1, 4]
    holds(p, old=[0, 3], new=[1], last=[2, 4, 5])

    own = [(k, a[k]) for a in last_commit(p) for k in a if first.name in a[k].get("path", "")]
    assert [(kind, a["deletionVector"]["cardinality"]) for kind, a in own] == [
        ("remove", 2),
        ("add", 4),
    ]
    stats = json.loads(own[1][1]["stats"])
    assert (stats["numRecords"], stats["tightBounds"], stats["maxValues"]) == (6, False, {"id": 5})
    assert protocol(p) == (3, 7)


def test_a_file_that_loses_every_row_leaves(updated):
    assert updated.gate(3, rows([0, 2, 3, 5], "last")).code == 0
    assert marked(updated) == []
    holds(updated, new=[1, 4], last=[0, 2, 3, 5])


def test_an_unchanged_date_that_is_gated_again_touches_no_file(updated):
    before = stored(updated).files()
    assert updated.dq("reprocess", "d", day(1)).code == 0
    assert set(stored(updated).files()) == set(before)
    assert updated.dq("retract", "d", day(2), "--reason", "wrong").code == 0
    holds(updated, old=range(6))


def test_vectors_outlast_a_checkpoint_and_a_new_column(updated):
    p = updated
    DeltaTable(curated(p)).create_checkpoint()
    assert p.gate(3, "id,v,more\n0,last0,x\n").code == 0
    [add] = (a["add"] for a in last_commit(p) if "deletionVector" in a.get("add", ()))
    assert json.loads(add["stats"])["maxValues"] == {"id": 5} and marked(p) == [3]
    holds(p, old=[2, 3, 5], new=[1, 4], last=[0])


def test_a_widened_column_brings_no_row_back(p):
    started(p)
    p.deliver(1, "id,v\n1,1\n2,2\n3,3\n")
    assert p.gate(2, "id,v\n1,10\n").code == p.gate(3, "id,v\n2,2.5\n").code == 0
    assert p.rows("id", "v") == [(1, 10), (2, 2.5), (3, 3)]


def test_an_erasure_leaves_no_marked_row_behind(updated):
    assert updated.erase("v=old4").code == 0
    assert not updated.holding("old4") and not list(curated(updated).glob("*.bin"))
    holds(updated, old=[0, 2, 3, 5], new=[1, 4])


def test_maintenance_rewrites_a_file_that_is_mostly_gone(updated):
    p = updated
    assert p.gate(3, rows([0], "last")).code == p.dq("maintain").code == 0
    assert marked(p) == [3] and len(list(curated(p).glob("*.bin"))) == 2  # For time travel.
    assert p.dq("maintain", "--older-than", "0s").code == 0
    assert marked(p) == [3] and len(list(curated(p).glob("*.bin"))) == 1
    assert p.gate(4, rows([2], "last")).code == p.dq("maintain", "--older-than", "0s").code == 0
    assert marked(p) == [] and not list(curated(p).glob("*.bin")) and protocol(p) == (3, 7)
    holds(p, old=[3, 5], new=[1, 4], last=[0, 2])


def test_turning_it_off_gives_a_plain_table_and_changes_no_verdict(updated):
    p = updated
    p.configure(deletion_vectors=False)
    assert p.dq("run", "d").code == 0 and marked(p) == [2]
    assert p.dq("maintain").code == 0
    assert protocol(p) == (1, 2) and not DeltaTable(curated(p)).metadata().configuration
    assert sum(pl.read_parquet(f).height for f in DeltaTable(curated(p)).file_uris()) == 6
    p.configure(deletion_vectors=True)
    assert p.gate(3, rows([0], "last")).code == 0 and marked(p) == [1]
    holds(p, old=[2, 3, 5], new=[1, 4], last=[0])


def test_the_owners_settings_outlast_both_changes_of_protocol(p):
    started(p)
    p.gate(1, rows(range(3), "old"))
    DeltaTable(curated(p)).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    assert p.gate(2, rows([1], "new")).code == 0
    assert "changeDataFeed" in DeltaTable(curated(p)).protocol().writer_features
    p.configure(deletion_vectors=False)
    assert p.dq("maintain").code == 0 and protocol(p) == (1, 4)
    assert DeltaTable(curated(p)).metadata().configuration == {"delta.enableChangeDataFeed": "true"}


@pytest.mark.parametrize("damage", [lambda b: b[:-5] + b"\7" + b[-4:], lambda b: b[:9], None])
def test_a_damaged_vector_stops_a_run_and_a_rebuild_mends_it(updated, damage):
    p, [path] = updated, curated(updated).glob("*.bin")
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert p.dq("verify", "d").says("deletion vector", "dq rebuild d")
    assert p.gate(3, rows([0], "last")).says(path.name, "damaged")
    assert p.dq("rebuild", "d", "--reason", "damage").code == p.dq("run", "d").code == 0
    holds(p, old=[2, 3, 5], new=[1, 4], last=[0])


def test_checks_and_references_see_only_the_rows_that_are_left(updated):
    p = updated
    p.write("c.dqdl", 'Rules = [ RowCount = 6, IsUnique "id", ColumnValues "v" != "old4" ]')
    assert p.dq("check", "--rules", "c.dqdl", "lake/curated/d").code == 0
    p.top["audits"] = {"all": {"table": "lake/curated/d", "rules": "c.dqdl"}}
    rule = 'ReferentialIntegrity "v" "d.v" = 0.5'
    p.configure("now", rule, references={"d": {"dataset": "d", "as_of": "now"}})
    p.configure("then", rule, references={"d": {"dataset": "d"}})
    assert p.gate(1, "v\nold4\nnew1\nold5\nnone\n", dataset="now").code == 0
    assert p.gate(2, "v\nold4\nold5\n", dataset="then").code == 0
    assert p.dq("audit", "all").code == 0


def test_hours_that_share_a_file_share_its_vector(p):
    started(p, **HOURS)
    for hour in range(4):
        p.deliver(1, rows(range(hour * 3, hour * 3 + 3), "old"), f"0{hour}/a.csv")
    assert p.dq("run", "d").code == p.dq("maintain").code == 0 and len(stored(p).files()) == 1
    assert p.gate(2, rows([1, 3, 4, 5, 8], "new"), "00/a.csv").code == 0 and marked(p) == [5]
    assert p.gate(2, rows([7], "new"), "01/a.csv").code == 0 and marked(p) == [6]
    holds(p, old=[0, 2, 6, 9, 10, 11], new=[1, 3, 4, 5, 7, 8])
    assert p.erase("id=10").code == 0 and not p.holding("old10")
    assert p.dq("retract", "d", f"{day(2)}T00", "--reason", "wrong").code == 0
    holds(p, old=[0, 1, 2, 3, 4, 5, 6, 8, 9, 11], new=[7])


def test_it_is_refused_for_iceberg(p):
    started(p, format="iceberg")
    assert p.stopped(p.gate(1, rows([1], "old")), "deletion_vectors", "Delta")


def z85(content):
    return base64.b85encode(content, pad=True).decode().translate(str.maketrans(B85, Z85))


def as_databricks_deletes(p, kind, positions):
    """From the first date. A file of its vectors has several, and may be in a folder."""
    [add] = (a["add"] for a in last_commit(p) if "add" in a)
    bitmap, name = struct.pack("<I", 1681511377) + BitMap64(positions).serialize(), uuid.uuid4()
    framed = struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    path = p.write(f"lake/curated/d/ab/deletion_vector_{name}.bin", b"\1" + bytes(8) + framed)
    place = {"i": z85(bitmap), "u": "ab" + z85(name.bytes), "p": path.as_uri()}[kind]
    vector = {"storageType": kind, "pathOrInlineDv": place, "sizeInBytes": len(bitmap)}
    vector |= {"cardinality": len(positions)} | ({} if kind == "i" else {"offset": 9})
    commit(
        p,
        with_features(["deletionVectors"], ["deletionVectors", "appendOnly", "invariants"]),
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector}},
    )


def with_features(readers, writers):
    listed = {"readerFeatures": readers, "writerFeatures": writers}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | listed}


@pytest.mark.parametrize("kind", "iup")
def test_a_delete_by_another_writers_vector_is_named_and_mended(p, kind):
    started(p, deletion_vectors=False)
    p.gate(1, rows(range(4), "old"))
    as_databricks_deletes(p, kind, [0, 2])
    assert [file.read()["id"].to_list() for file in stored(p).files()] == [[1, 3]]
    assert p.gate(2, rows([3], "new")).says("another writer", f"dq reprocess d {day(1)}")
    assert p.dq("reprocess", "d", day(1)).code == p.dq("run", "d").code == 0
    assert p.dq("maintain").code == 0 and protocol(p) == (3, 7)  # It is not dq's to lower.
    holds(p, old=[0, 1, 2], new=[3])


@pytest.mark.parametrize(
    "readers, writers",
    [(["v2Checkpoint"], ["v2Checkpoint"]), ([], ["rowTracking", "domainMetadata"])],
)
def test_a_feature_that_dq_cannot_honour_is_refused_by_name(updated, readers, writers):
    commit(updated, with_features(["deletionVectors", *readers], ["deletionVectors", *writers]))
    version = max(curated(updated).glob("_delta_log/*.json"))
    assert updated.gate(3, rows([0], "last")).says(*writers, "drop the feature")
    assert max(curated(updated).glob("_delta_log/*.json")) == version


def test_an_append_only_table_loses_no_row(p):
    started(p)
    p.gate(1, rows(range(3), "old"))
    DeltaTable(curated(p)).alter.set_table_properties({"delta.appendOnly": "true"})
    assert p.gate(2, rows([3], "new")).code == 0
    assert p.gate(3, rows([1], "last")).says("delta.appendOnly")
    assert len(p.rows()) == 4 and marked(p) == []


def test_a_descriptor_names_its_file_by_a_uuid_in_z85():
    text = "ab" + "HelloWorld" * 2  # Z85's own example: 86 4F D2 6F B5 59 F7 5B.
    found = Vector.described("/t", {"storageType": "u", "pathOrInlineDv": text, "cardinality": 1})
    assert found.url == "/t/ab/deletion_vector_864fd26f-b559-f75b-864f-d26fb559f75b.bin"


@pytest.mark.parametrize("seed", range(3))
def test_positions_count_only_the_rows_that_are_left(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tables, "BATCH_ROWS", 7)
    monkeypatch.setattr(tables, "batch_rows", lambda width: 7)
    rng, left = random.Random(seed), list(range(60))
    pl.DataFrame({"n": left}).write_parquet(path := tmp_path / "a.parquet", row_group_size=16)
    file = tables.DataFile(str(path), day(1), len(left), path.stat().st_size)
    while len(left) > 12:
        positions = sorted(rng.sample(range(len(left)), rng.randint(1, 12)))
        leaving = [left[at] for at in positions]
        assert pl.concat(file.at(pl.Series(positions)))["n"].to_list() == leaving
        file, left = file.without(pl.Series(positions)), [n for n in left if n not in leaving]
        assert file.rows == len(left) and file.read()["n"].to_list() == left
        sliced = [(start, part["n"].to_list()) for start, part in file.slices()]
        assert sliced == [(start, left[start : start + 7]) for start in range(0, len(left), 7)]


@pytest.mark.parametrize("codec", ["zstd", "gzip", "snappy"])
def test_a_rewritten_copy_of_a_raw_file_is_packed_as_tightly(p, codec):
    started(p, deletion_vectors=False)
    first = pl.DataFrame({"id": range(200_000)}).with_columns(at=datetime(2026, 1, 1, tzinfo=UTC))
    first.write_parquet(p.deliver(1, b"", "a.parquet"), compression=codec)
    for number in (2, 3):
        first.slice(number, 1).write_parquet(p.deliver(number, b"", "a.parquet"))
    assert p.dq("run", "d").code == 0
    files = [file.url for file in stored(p).files() if file.partition == day(1)]
    found = {pq.read_metadata(url).row_group(0).column(0).compression for url in files}
    assert found == {"SNAPPY" if codec == "snappy" else "ZSTD"}


@pytest.mark.slow
@pytest.mark.parametrize("seed, settings", [(1, {}), (2, HOURS)])
def test_lakes_with_and_without_vectors_agree(tmp_path, seed, settings):
    rng, seen = random.Random(seed), []
    both = [Project(tmp_path / name) for name in ("with", "without")]
    for each, is_on in zip(both, (True, False), strict=True):
        started(each, deletion_vectors=is_on, delete_when="v like 'gone%'", **settings)
    for step in range(12):
        number, hour = rng.randint(1, 3), f"0{rng.randrange(3)}"
        name, at = (f"{hour}/a.csv", f"T{hour}") if settings else ("a.csv", "")
        content = rows(rng.sample(range(30), 12), f"s{step}-") + f"{30 + step % 2},gone\n"
        content = content.replace(f",s{step}-", ",gone", 1)
        other = rng.choice(
            [
                ("maintain", "--older-than", "0s"),
                ("maintain",),
                ("retract", "d", day(number) + at, "--reason", "wrong"),
                ("rebuild", "d", "--reason", "a test"),
                ("erase", "d", "--match", f"id={rng.randrange(30)}", "--reason", "a request"),
            ]
        )
        for each in both:
            each.deliver(number, content, name)
            assert each.dq("reprocess", "d", day(number) + at).code == 0
            assert step % 3 != 2 or each.dq(*other).code == 0
        assert both[0].rows("id", "v", "dt") == both[1].rows("id", "v", "dt")
        seen += marked(both[0])
    assert len(seen) > 5 and both[0].dq("verify", "d").code == 0
