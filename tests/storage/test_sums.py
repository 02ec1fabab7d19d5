import hashlib
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.project import Project

from dq import storage
from dq.ingest import limits
from dq.pipeline.raw import checksums
from dq.storage import sums

CONTENT = bytes(range(200))


@given(st.lists(st.tuples(st.integers(0, 210), st.integers(0, 120)), max_size=8))
def test_reads_in_any_order_give_the_sums_of_the_whole(tmp_path_factory, reads):
    (path := tmp_path_factory.getbasetemp() / "summed").write_bytes(CONTENT)
    found = sums.Sums()
    found.is_wanted = True
    for start, size in reads:
        found.offer(start, CONTENT[start : start + size])
    wanted = hashlib.sha256(CONTENT).hexdigest(), f"{zlib.crc32(CONTENT):08x}"
    assert found.whole(lambda: str(path)) == wanted


ROWS = "".join(f"{n},é{n}\n" for n in range(3000))
LINES = "".join(f'{{"id": {n}}}\n' for n in range(3000))


@pytest.mark.parametrize(
    ("name", "content", "is_read_once"),
    [
        ("a.csv", f"id,v\n{ROWS}".encode(), True),
        ("a.csv", f"\ufeffid,v\n{ROWS}".rstrip().encode(), True),
        ("a.jsonl", LINES.encode(), True),
        ("a.csv.gz", zlib.compress(f"id,v\n{ROWS}".encode(), wbits=31), False),
    ],
    ids=["csv", "marked", "jsonl", "gzip"],
)
def test_large_text_is_summed_as_it_is_parsed(tmp_path, monkeypatch, name, content, is_read_once):
    monkeypatch.setattr(checksums, "LARGE_BYTES", 0)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 4096)
    project = Project(tmp_path, raw="raw/dt={date}/*")
    (folder := tmp_path / "raw/dt=2026-06-01").mkdir(parents=True)
    (folder / name).write_bytes(content)
    summed, checksum = [], storage.checksum

    def noted(file):
        summed.append(storage.sums_of(file)._size)
        return checksum(file)

    monkeypatch.setattr(storage, "checksum", noted)
    [attempt] = project.run()
    assert attempt.rows.published == 3000
    assert attempt.files[0].sha256 == hashlib.sha256(content).hexdigest()
    assert (summed[0] == len(content)) == is_read_once
