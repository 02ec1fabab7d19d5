"""Imported rules beside real dbt and datacontract-cli: `python tests/stress/import_peers.py`.

Each tool is installed by `uv` in an environment of its own, under --prefix. Give --packages a
dbt_packages folder that has dbt_utils and dbt_expectations; without it their tests are left out.

The verdicts must agree. So must the failing rows: by id where the tool gives whole rows, and
otherwise by the values or the number that it gives.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import duckdb  # noqa: E402
import polars as pl  # noqa: E402
import yaml  # noqa: E402
from support import imported_tests as cases  # noqa: E402

TOOLS = {
    "dbt": ["dbt-core==1.11.17", "dbt-duckdb==1.12.0"],
    "datacontract": ["datacontract-cli[duckdb]==1.2.8"],
}
QUIET = os.environ | {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_VERSION_CHECK": "false",
}
# One process for all the contracts, since starting takes far longer than a test.
TEST_CONTRACTS = """
import sys
from datacontract.data_contract import DataContract
for path in sys.argv[1:]:
    open(path + ".json", "w").write(DataContract(data_contract_file=path).test().model_dump_json())
"""


def installed(prefix, tool):
    home = prefix / tool
    if not (home / "bin" / tool).exists():
        subprocess.run(
            ["uv", "venv", "-q", "--clear", "--python", sys.executable, home], check=True
        )
        subprocess.run(["uv", "pip", "install", "-q", "--python", home, *TOOLS[tool]], check=True)
    return home / "bin"


def load(database, data):
    """In a format that either tool's DuckDB can read."""
    with duckdb.connect() as db:
        db.execute(f"attach '{database}' as w (storage_version 'v1.0.0')")
        for name, frame in (("d", data), ("customers", cases.CUSTOMERS)):
            db.from_arrow(frame.to_arrow()).create(f"w.main.{name}")


def against_dbt(folder, tools, packages, data):
    tests = [(test, columns) for test, *columns in cases.DBT] + [
        (t, None) for t in cases.DBT_VERDICTS
    ]
    tests = [each for each in tests if packages or "." not in next(iter(each[0]))]
    named = [
        {kind: given | {"name": f"t{n}"}}
        for n, (test, _) in enumerate(tests)
        for kind, given in test.items()
    ]
    profile = {
        "target": "t",
        "outputs": {"t": {"type": "duckdb", "path": "lake.duckdb", "schema": "out"}},
    }
    project = {
        "name": "p",
        "profile": "p",
        "flags": {"send_anonymous_usage_stats": False},
        "data_tests": {"+store_failures": True},
    }
    files = {
        "profiles.yml": yaml.safe_dump({"p": profile}),
        "dbt_project.yml": yaml.safe_dump(project),
        "models/schema.yml": cases.properties_file(*named),
        "models/d.sql": "select * from main.d",
        "models/customers.sql": "select * from main.customers",
    }
    (folder / "models").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    if packages:
        shutil.copytree(packages, folder / "dbt_packages")
    load(folder / "lake.duckdb", data)
    ran = subprocess.run(
        [tools / "dbt", "build"], cwd=folder, env=QUIET, capture_output=True, text=True
    )
    assert ran.returncode in (0, 1), ran.stdout
    results = json.loads((folder / "target/run_results.json").read_text())["results"]
    results = {each["unique_id"].split(".")[2]: each for each in results}
    with duckdb.connect(folder / "lake.duckdb", read_only=True) as db:
        for n, (test, columns) in enumerate(tests):
            (path := folder / "one.yml").write_text(cases.properties_file(test))
            verdict, failed = cases.judged(path, data)
            assert results[f"t{n}"]["status"] != "error", results[f"t{n}"]["message"]
            stored = db.table(f"out_dbt_test__audit.t{n}").pl()
            how, ours, theirs = comparable(data.filter(pl.col("id").is_in(failed)), stored, columns)
            yield test, how, (verdict, ours), (results[f"t{n}"]["status"], theirs)


def comparable(failed, stored, columns):
    if columns is None:
        return "verdict", None, None
    if columns:
        return "values", set(failed.select(columns).rows()), set(stored[:, : len(columns)].rows())
    if "id" in stored.columns:
        return "rows", set(failed["id"]), set(stored["id"])
    return (
        "count",
        failed.height,
        stored["n_records"].sum() if "n_records" in stored.columns else stored.height,
    )


def against_datacontract(folder, tools, data):
    folder.mkdir()
    load(database := folder / "lake.duckdb", data)
    servers = [{"server": "s", "type": "duckdb", "database": str(database), "schema": "main"}]
    paths = {folder / f"{n}.yaml": said for n, said in enumerate(cases.ODCS + cases.ODCS_VERDICTS)}
    for path, said in paths.items():
        path.write_text(cases.contract(said, servers=servers))
    subprocess.run(
        [tools / "python", "-c", TEST_CONTRACTS, *paths], env=QUIET, cwd=folder, check=True
    )
    for path, said in paths.items():
        run = json.loads(Path(f"{path}.json").read_text())
        theirs = {"passed": "pass", "warning": "warn", "failed": "fail"}.get(
            run["result"], run["checks"]
        )
        verdict, failed = cases.judged(path, data)
        if said in cases.ODCS_VERDICTS:
            yield said, "verdict", verdict, theirs
            continue
        found = [
            check["diagnostics"] or {"value": check["reason"]}
            for check in run["checks"]
            if check["result"] != "passed"
        ]
        count = sum(each.get("failed_rows", each["value"]) for each in found)
        yield said, "count", (verdict, len(failed)), (theirs, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--prefix", type=Path, default=Path(tempfile.gettempdir()) / "dq-import-peers"
    )
    parser.add_argument("--packages", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    data, prefix = cases.orders(args.seed), args.prefix.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        results = [
            *against_dbt(Path(scratch, "dbt"), installed(prefix, "dbt"), args.packages, data),
            *against_datacontract(Path(scratch, "odcs"), installed(prefix, "datacontract"), data),
        ]
    for test, how, ours, theirs in results:
        print(f"{'same' if ours == theirs else 'DIFFERENT':<10}{how:<8}{json.dumps(test)}")
        if ours != theirs:
            print(f"  dq: {ours}\n  the tool: {theirs}")
    same = sum(ours == theirs for *_, ours, theirs in results)
    print(f"{same} of {len(results)} cases agree.")
    return same != len(results)


if __name__ == "__main__":
    sys.exit(main())
