"""Small files that decode to a great deal. Prints what each costs to gate, to hold and to check."""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from measure import QUIET, print_header, print_row

DQ = Path(sys.executable).with_name("dq")
PAGE = "".join(f"<li>entry {n}</li>" for n in range(1300))[:20_000]
RULES = {
    "passes": 'IsComplete "id"',
    "fails": 'ColumnValues "id" < 0',
    "is held": "RowCount < 1",
    "dq check": 'IsComplete "id", ColumnLength "body" > 0',
}


def pages(rows, step=1000, first=0):
    """Tables of 20 KB a row."""
    import pyarrow as pa

    for start in range(first, first + rows, step):
        ids = range(start, start + step)
        yield pa.table({"id": ids, "body": [f"{n}{PAGE}" for n in ids]})


def write_parquet(path, tables, **options):
    import pyarrow.parquet as pq

    schema = next(pages(1, 1)).schema
    with pq.ParquetWriter(path, schema, compression="zstd", **options) as writer:
        for table in tables:
            writer.write_table(table)


def parquet(folder, rows):
    write_parquet(folder / "a.parquet", pages(rows), use_dictionary=False)


def parquet_in_one_group(folder, rows):
    import pyarrow as pa

    write_parquet(folder / "a.parquet", [pa.concat_tables(pages(rows))], use_dictionary=False)


def parquet_with_a_dictionary(folder, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    body = pa.DictionaryArray.from_arrays([0] * rows, [PAGE])
    table = pa.table({"id": range(rows), "body": body})
    pq.write_table(table, folder / "a.parquet", store_schema=False)


def parquet_that_starts_small(folder, rows):
    import pyarrow as pa

    short = pa.table({"id": range(rows, 3 * rows), "body": ["-"] * 2 * rows})
    write_parquet(folder / "a.parquet", [short, *pages(rows)], use_dictionary=False)


def parquet_in_many_files(folder, rows):
    for number, table in enumerate(pages(rows, 250)):
        write_parquet(folder / f"{number}.parquet", [table], use_dictionary=False)


def orc(folder, rows):
    from pyarrow.orc import ORCWriter

    with ORCWriter(folder / "a.orc", compression="zstd") as writer:
        for table in pages(rows):
            writer.write(table)


def avro(folder, rows):
    import fastavro

    fields = [{"name": "id", "type": "long"}, {"name": "body", "type": "string"}]
    schema = {"type": "record", "name": "page", "fields": fields}
    records = (record for table in pages(rows) for record in table.to_pylist())
    with (folder / "a.avro").open("wb") as file:
        fastavro.writer(file, schema, records, "zstandard", sync_interval=4_000_000)


def delta(folder, rows, **configuration):
    import pyarrow as pa
    from deltalake import WriterProperties, write_deltalake

    tables = pages(rows)
    batches = (batch for table in tables for batch in table.to_batches())
    reader = pa.RecordBatchReader.from_batches(next(pages(1, 1)).schema, batches)
    properties = WriterProperties(compression="ZSTD")
    write_deltalake(folder, reader, configuration=configuration, writer_properties=properties)


def gzipped_csv(folder, rows):
    with gzip.open(folder / "a.csv.gz", "wt", compresslevel=1) as file:
        file.write("id,body\n")
        file.writelines(f"{n},{n}{PAGE}\n" for n in range(rows // 4))


def json_lines(record, folder, rows):
    lines = (json.dumps({"id": n, "body": "-", **record(n)}) + "\n" for n in range(rows))
    (folder / "a.jsonl").write_text("".join(lines))


def long_csv_record(folder, rows):
    (folder / "a.csv").write_text("id,body\n" + "," * 30 * rows + "1\n1,a\n")


def long_json_record(folder, rows):
    json_lines(lambda n: {"list": [0] * 30 * rows}, folder, 1)


FILES = {
    "Parquet": parquet,
    "Parquet, one row group": parquet_in_one_group,
    "Parquet, a dictionary": parquet_with_a_dictionary,
    "Parquet, short rows first": parquet_that_starts_small,
    "Parquet, many files": parquet_in_many_files,
    "ORC": orc,
    "Avro": avro,
    "Delta": delta,
    "Delta, deletion vectors": partial(delta, **{"delta.enableDeletionVectors": "true"}),
    "CSV, gzip": gzipped_csv,
    "CSV, a long record": long_csv_record,
    "JSON, a long record": long_json_record,
    "JSON, a map": partial(json_lines, lambda n: {"counts": {f"k{n % 9000}": 1}}),
    "JSON, a small map": partial(json_lines, lambda n: {"counts": {f"k{n % 900}": 1}}),
    "JSON, ids as keys": partial(json_lines, lambda n: {f"k{n % 9000}": 1}),
}


def write(name, folder, rows):
    FILES[name](folder, rows)


def cost(project, raw, use):
    (project / "rules.dqdl").write_text(f"Rules = [ {RULES[use]} ]")
    with tempfile.TemporaryDirectory() as lake, tempfile.TemporaryFile() as output:
        dataset = {"raw": "raw/dt={date}/*", "rules": "rules.dqdl"}
        (project / "dq.yaml").write_text(json.dumps({"lake": lake, "datasets": {"d": dataset}}))
        check = ["check", raw, "--rules", "rules.dqdl"]
        words = check if use == "dq check" else ["run", "--no-prefect"]
        process = subprocess.Popen(
            [DQ, *words], cwd=project, stdout=output, stderr=output, env=os.environ | QUIET
        )
        _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{megabytes:.0f} MB, {used.ru_utime + used.ru_stime:.1f} s, exit {process.returncode}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="the files with this in their name")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--uses", nargs="+", choices=RULES, default=list(RULES))
    args = parser.parse_args()
    print_header("Peak memory and processor time", *args.uses)
    for name in (name for name in FILES if any(word in name for word in args.only)):
        with tempfile.TemporaryDirectory(prefix="dq-bench-") as folder:
            (raw := Path(folder, "raw/dt=2026-01-01")).mkdir(parents=True)
            with ProcessPoolExecutor(1) as writer:  # A child starts with its parent's peak.
                writer.submit(write, name, raw, args.rows).result()
            uses = (use if use == "dq check" or "Delta" not in name else "" for use in args.uses)
            print_row(name, *(use and cost(Path(folder), raw, use) for use in uses))


if __name__ == "__main__":
    main()
