"""A module's name says what it is about, so two share a name only if they share the subject."""

from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]

# One subject in several layers, and the packages that hold a part of it.
SHARED = {
    "audit": "config flows",
    "audits": "notify operations",
    "avro": "ingest/formats schema/definitions serde",
    "branch": "config lake/tables/iceberg pipeline/targets",
    "context": "engine rules",
    "dataset": "config pipeline/targets",
    "draft": "lake/tables/delta lake/tables/iceberg",
    "due": "pipeline/changes pipeline/raw",
    "errors": "core rules serde sql",
    "evaluation": "api engine",
    "expectations": ". api",
    "iceberg": "config ingest/formats",
    "json_schema": "schema/definitions serde",
    "lookups": "cluster engine",
    "protobuf": "schema/definitions serde",
    "rebuild": "operations pipeline/targets pipeline/undo",
    "references": "pipeline/references rules/families",
    "repair": "flows operations",
    "small_files": "ingest/csv ingest/parquet",
    "status": "flows operations",
}


def test_no_two_unrelated_modules_share_a_name():
    """Those of `cli` are left out: each is named for its command, as the code behind it may be."""
    packages = defaultdict(set)
    for path in [*(ROOT / "dq").rglob("[a-z]*.py"), *(ROOT / "flows").rglob("[a-z]*.py")]:
        folders = path.parent.relative_to(ROOT).parts
        packages[path.stem].add("/".join(name for name in folders if name != "dq") or ".")
    found = {name: " ".join(sorted(each - {"cli"})) for name, each in packages.items()}
    assert {name: each for name, each in found.items() if " " in each} == SHARED
