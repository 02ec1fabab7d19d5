"""Disks and buckets behave alike."""

import boto3
import pytest
from support.project import Project
from support.servers import proxied_bucket
from support.stores import CONTRACT, dates_are_gated

from dq import storage
from dq.core.errors import DqError, StorageError


@pytest.mark.parametrize("check", [check for check in CONTRACT if check != dates_are_gated])
def test_a_disk(tmp_path, check):
    check(str(tmp_path / "store"), tmp_path)


@pytest.mark.parametrize("check", CONTRACT)
def test_s3_in_another_region_that_pages_and_demands_a_key(tmp_path, monkeypatch, check):
    monkeypatch.setenv("AWS_SSE_KMS_KEY_ID", "alias/lake")
    with proxied_bucket(region="eu-west-2", page=3, kms_key="alias/lake") as (bucket, proxy):
        check(f"{bucket}/store", tmp_path)
        assert proxy.injected == {301: 1}


@pytest.mark.slow
@pytest.mark.parametrize("check", CONTRACT)
def test_googles_dialect(tmp_path, check):
    with proxied_bucket("gs") as (bucket, _):
        check(f"{bucket}/store", tmp_path)


def put(bucket, *keys):
    for key in keys:
        boto3.client("s3").put_object(Bucket=bucket.removeprefix("s3://"), Key=key)


def test_the_markers_of_folders_are_not_files(s3, tmp_path):
    bucket, _ = s3
    project = Project(tmp_path, raw=bucket + "/raw/dt={date}/*")
    project.deliver("2026-06-01", "id\n1\n")
    day = "raw/dt=2026-06-01/"
    put(bucket, "raw/", day, day + "empty/", day + "_SUCCESS", "raw/dt=2026-06-02/", "raw/READY")
    store = storage.at(bucket)
    names = [storage.split(file.url)[1] for file in store.walk(bucket + "/raw")]
    assert names == ["raw/READY", day + "_SUCCESS", day + "part.csv"]
    assert store.children(f"{bucket}/{day}") == ["_SUCCESS", "empty", "part.csv"]
    assert [attempt.rows.published for attempt in project.run()] == [1]


def test_names_that_the_client_cannot_take_are_named(s3):
    bucket, _ = s3
    put(bucket, "raw//a.csv")
    with pytest.raises(StorageError, match="'raw//a.csv' has an empty.*rename it"):
        storage.at(bucket).walk(bucket + "/raw")
    with pytest.raises(DqError, match=r"a/\.\./b' has an empty"):
        storage.at(bucket).read(bucket + "/a/../b")
    with pytest.raises(DqError, match="names no bucket"):
        storage.at("gs:///lake")


def test_a_listing_after_a_name_reads_only_the_later_pages(s3):
    bucket, proxy = s3
    store, proxy.page = storage.at(bucket), 2
    for number in range(8):
        store.write(f"{bucket}/log/{number}", b"x")
    with proxy.counting() as whole:
        assert len(store.walk(bucket + "/log")) == 8
    with proxy.counting() as rest:
        assert len(store.walk(bucket + "/log", after="5")) == 2
    assert (whole, rest) == ({"LIST": 4}, {"LIST": 1})


def test_a_download_never_mixes_two_versions(s3, monkeypatch):
    bucket, proxy = s3
    monkeypatch.setattr("dq.storage.objects.PART_BYTES", 2)
    store, url = storage.at(bucket), bucket + "/file"
    store.write(url, b"aaaa")
    file = store.stat(url)
    proxy.fault = lambda request: "if-match" in request.headers and store.write(url, b"bbbb")
    with pytest.raises(StorageError, match="the file changed meanwhile"):
        store.local_copy(file)
    with open(store.local_copy(file)) as copy:
        assert copy.read() == "bbbb"
