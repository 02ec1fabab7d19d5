import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    for name in ("dq", "flows"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=folder, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("dist/*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_all_of_dq_and_nothing_else(wheel):
    files = [file for name in ("dq", "flows") for file in (ROOT / name).rglob("*")]
    kept = [file for file in files if file.is_file() and "__pycache__" not in file.parts]
    sources = {file.relative_to(ROOT).as_posix() for file in kept}
    wanted = {"dq/" + name.removeprefix("dq/") for name in sources - {"dq/flows"}}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted


@pytest.mark.slow
def test_the_wheel_runs_the_demo_with_no_server(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    settings = {"PYTHONPATH": str(tmp_path / "site"), "PREFECT_HOME": str(tmp_path / "prefect")}
    demo = subprocess.run(
        [sys.executable, "-m", "dq", "demo", "shop"],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    files = (file for file in (tmp_path / "site").rglob("*") if file.is_file())
    assert sum(file.suffix != ".pyc" for file in files) == len(wheel.namelist())
    assert "orders 2026-06-26  blocked" in demo.stdout
    curated = pl.read_delta(str(tmp_path / "shop/lake/curated/orders"))
    assert curated["dt"].value_counts().sort("dt")["count"].to_list() == [200, 197, 200]
    statuses = pl.read_delta(str(tmp_path / "shop/lake/quarantine/orders"))["_dq_status"]
    assert dict(statuses.value_counts().rows()) == {"failed": 3, "closed": 200}
