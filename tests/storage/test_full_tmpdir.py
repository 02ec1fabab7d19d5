"""A full TMPDIR is told from a full lake."""

import errno
import os
import shutil
import tempfile
from types import SimpleNamespace

import pytest

from dq.core.errors import unexpected
from dq.core.refusals import refusal

NO_ROOM = os.strerror(errno.ENOSPC)
DELTALAKE = Exception(f"Generic LocalFileSystem error ↳ Unable to copy ↳ {NO_ROOM} (os error 28)")
ANOTHER_DISK = "/dev"


@pytest.fixture(autouse=True)
def tmpdir_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def fill(monkeypatch, full):
    def usage(path):
        return SimpleNamespace(free=0 if str(path) == str(full) else 10**12)

    monkeypatch.setattr(shutil, "disk_usage", usage)


@pytest.mark.parametrize("lake", [f"{ANOTHER_DISK}/lake/curated/d", "s3://bucket/curated/d"])
def test_it_is_named_in_place_of_the_lake(lake, tmp_path, monkeypatch):
    fill(monkeypatch, tmp_path)
    message = refusal(DELTALAKE, lake)
    assert message.startswith(f"{tmp_path}: ") and "set TMPDIR" in message and lake not in message


def test_it_is_named_for_a_write_that_names_no_file(tmp_path, monkeypatch):
    fill(monkeypatch, tmp_path)
    assert "set TMPDIR" in unexpected(OSError(errno.ENOSPC, NO_ROOM))


def test_a_full_lake_is_not_blamed_on_it(tmp_path, monkeypatch):
    fill(monkeypatch, ANOTHER_DISK)
    assert refusal(DELTALAKE, f"{ANOTHER_DISK}/lake") is None
    assert refusal(DELTALAKE, str(tmp_path / "lake")) is None
    store = Exception(f"Error performing PUT: status code: 507 {NO_ROOM}")
    assert refusal(store, "s3://bucket").startswith("s3://bucket: the store answered 507")
