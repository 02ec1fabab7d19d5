"""A batch is bounded by what it decodes to, however little room it takes in its file."""

import json
import struct
import uuid
import zlib

import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyarrow import orc
from support.reading import read, write

from dq.core.batching import stacked
from dq.core.errors import DataFault
from dq.core.source import settled
from dq.ingest import ReadOptions, limits, open_data, open_files

BATCH = 100_000
ROWS = 1000
PAGES = pa.table({"id": range(ROWS), "body": [f"{'x' * 2000}{n}" for n in range(ROWS)]})


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(limits, "PIECE_BYTES", BATCH)
    monkeypatch.setattr(limits, "BLOCK_BYTES", BATCH)
    monkeypatch.setattr("dq.core.batching.ENOUGH_BYTES", BATCH)
    monkeypatch.setattr("dq.ingest.formats.avro._BYTES", BATCH)


def parquet(table=PAGES, **options):
    options = {"compression": "zstd", "use_dictionary": False, **options}
    return lambda folder: pq.write_table(table, folder / "a.parquet", **options)


def many_files(folder):
    for start in range(0, ROWS, 10):
        pq.write_table(PAGES.slice(start, 10), folder / f"{start:04}.parquet", compression="zstd")


def avro(folder):
    fields = [{"name": "id", "type": "long"}, {"name": "body", "type": "string"}]
    schema = {"type": "record", "name": "page", "fields": fields}
    with (folder / "a.avro").open("wb") as file:
        fastavro.writer(file, schema, PAGES.to_pylist(), "deflate", sync_interval=5 * BATCH)


def delta(configuration):
    return lambda folder: write_deltalake(folder, PAGES, configuration=configuration)


WRITERS = {
    "one row group": parquet(),
    "small row groups": parquet(row_group_size=7),
    "shared prefixes": parquet(column_encoding={"body": "DELTA_BYTE_ARRAY"}),
    "many files": many_files,
    "ORC": lambda folder: orc.write_table(PAGES, folder / "a.orc", compression="zstd"),
    "Avro": avro,
    "Delta": delta({}),
    "deletion vectors": delta({"delta.enableDeletionVectors": "true"}),
    "column mapping": delta({"delta.columnMapping.mode": "name"}),
}


def batches_of(source):
    return settled(source, lambda s: [b for shard in stacked(s).shards for b in shard.read()])


@pytest.mark.parametrize("written", WRITERS.values(), ids=list(WRITERS))
def test_long_text_is_read_a_little_at_a_time(written, tmp_path):
    written(tmp_path)
    source = open_data(tmp_path)
    pieces = [piece.inner for shard in source.shards for piece in shard.pieces]
    raw = [records.frame for piece in pieces for records in piece.read(source.schema)]
    typed = [batch.rows for batch in batches_of(source)]
    assert max(frame.estimated_size() for frame in raw + typed) < 4 * BATCH
    assert pl.concat(typed).equals(pl.DataFrame(PAGES))


def test_short_rows_at_the_start_do_not_mislead(tmp_path):
    short = pa.table({"id": range(50 * ROWS), "body": ["-"] * 50 * ROWS})
    with pq.ParquetWriter(tmp_path / "a.parquet", PAGES.schema) as writer:
        writer.write_table(short)
        writer.write_table(PAGES)
    slices = [piece.inner for shard in open_data(tmp_path).shards for piece in shard.pieces]
    assert max(each.length for each in slices if each.start >= len(short)) < 60


def test_a_dictionary_counts_as_its_values(tmp_path):
    parquet(pa.table({"body": ["x" * 2000] * ROWS}), use_dictionary=True)(tmp_path)
    batches = batches_of(open_data(tmp_path))
    assert max(batch.rows.estimated_size() for batch in batches) <= 2 * BATCH
    assert pl.concat(b.numbered() for b in batches).to_list() == list(range(1, ROWS + 1))


def test_rows_of_a_deletion_vector_are_left_out(tmp_path):
    table = PAGES.append_column("k", [["a b/%"] * ROWS])
    vectors = {"delta.enableDeletionVectors": "true"}
    write_deltalake(tmp_path, table, partition_by=["k"], configuration=vectors)
    deleted = [0, 3, 499, 500]
    log = (tmp_path / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    [add] = [action["add"] for action in map(json.loads, log) if "add" in action]
    # One 64-bit bucket, with a Roaring bitmap of one array.
    head = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(deleted) - 1, 16)
    bitmap = head + struct.pack("<4H", *deleted)
    framed = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (tmp_path / f"deletion_vector_{uuid.UUID(int=0)}.bin").write_bytes(framed)
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(deleted)}
    actions = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector}},
    ]
    (tmp_path / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    source = open_data(tmp_path)
    assert read(source).rows["id"].to_list() == [n for n in range(ROWS) if n not in deleted]
    assert sum(b.rows.height for shard in source.shards for b in shard.read([])) == ROWS - 4


def opened(folder, records, **options):
    text = "".join(json.dumps(record) + "\n" for record in records)
    return open_files(write(folder, {"a.jsonl": text}), ReadOptions(**options))


def counts(keys):
    return [{"o": {"n": n, "counts": {f"k{n}": 1}}} for n in range(keys)]


@pytest.mark.parametrize("most_columns", [500, 10_000])
def test_an_object_that_is_keyed_by_ids_stays_text(most_columns, tmp_path, monkeypatch):
    monkeypatch.setattr("dq.ingest.values.json_text.MAX_COLUMNS", most_columns)
    monkeypatch.setattr("dq.ingest.json.typing_rules.MAX_COLUMNS", most_columns)
    keys = 1001
    rows = read(opened(tmp_path, counts(keys))).rows
    assert rows["o"].to_list() == [{"n": n, "counts": f'{{"k{n}":1}}'} for n in range(keys)]


def test_a_wide_object_is_still_a_struct(tmp_path):
    record = {"id": 1, "o": {f"k{n}": n for n in range(1100)}}
    assert read(opened(tmp_path, [record] * 2)).rows.to_dicts() == [record] * 2


def test_each_field_of_a_sparse_struct_counts_toward_a_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_CELLS", 2000)
    batches = batches_of(opened(tmp_path, counts(100)))
    assert max(batch.rows.height for batch in batches) <= 40
    found = [o["counts"] for batch in batches for o in batch.rows["o"]]
    assert [[k for k, v in each.items() if v] for each in found] == [[f"k{n}"] for n in range(100)]


def test_a_stored_struct_that_proves_to_be_a_map_is_refused_with_its_cure(tmp_path):
    stored = {"o": pl.Struct({"counts": pl.Struct({"k0": pl.Int64})})}
    with pytest.raises(DataFault, match=r'a\.jsonl: column "o" .* `columns: {o: string}`'):
        read(opened(tmp_path, counts(1100), stored=stored))


def test_records_that_are_keyed_by_ids_are_refused(tmp_path):
    with pytest.raises(DataFault, match=r"a\.jsonl: .* 1,100 columns.* under one key"):
        opened(tmp_path, [{f"k{n}": 1} for n in range(1100)])
