"""Files on S3 or a compatible store, configured by the standard AWS environment."""

import functools
import hashlib
import mimetypes
import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from dq.core.errors import NotFound, StorageError
from dq.storage.base import FileInfo

LOST_SWAP = {"PreconditionFailed", "ConditionalRequestConflict"}


def connect() -> "S3Store":
    return _store(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@functools.cache
def _store(environment: frozenset[tuple[str, str]]) -> "S3Store":
    return S3Store()


@contextmanager
def located(url: str) -> Iterator[dict[str, str]]:
    """The bucket and key of a URL, with the client's failures explained."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    try:
        yield {"Bucket": bucket, "Key": key}
    except ClientError as error:
        code = error.response["Error"]["Code"]
        if code in ("404", "NoSuchKey"):
            raise NotFound(f"{url}: no such file") from error
        raise StorageError(f"{url}: S3 answered {code}; check the bucket and access") from error
    except (BotoCoreError, Boto3Error, OSError) as error:
        raise StorageError(f"{url}: {error}") from error


class S3Store:
    def __init__(self) -> None:
        self._session = boto3.Session()
        retries = Config(retries={"mode": "standard", "max_attempts": 5})
        self._client = self._session.client("s3", config=retries)
        self._copies = tempfile.TemporaryDirectory(prefix="dq-")
        self._downloading: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    def stat(self, url: str) -> FileInfo | None:
        try:
            with located(url) as place:
                if not place["Key"] or url.endswith("/"):
                    return None
                head = self._client.head_object(**place)
        except NotFound:
            return None
        return FileInfo(url, head["ContentLength"], head["LastModified"], head["ETag"])

    def _pages(self, folder: str, **options: str) -> list[dict[str, Any]]:
        with located(folder.rstrip("/") + "/") as place:
            pages = self._client.get_paginator("list_objects_v2")
            return list(pages.paginate(Bucket=place["Bucket"], Prefix=place["Key"], **options))

    def walk(self, folder: str) -> list[FileInfo]:
        return [
            FileInfo(f"s3://{page['Name']}/{o['Key']}", o["Size"], o["LastModified"], o["ETag"])
            for page in self._pages(folder)
            for o in page.get("Contents", [])
            if not o["Key"].endswith("/")
        ]

    def children(self, folder: str) -> list[str]:
        names = {
            (entry.get("Key") or entry["Prefix"]).removeprefix(page.get("Prefix", "")).rstrip("/")
            for page in self._pages(folder, Delimiter="/")
            for entry in page.get("Contents", []) + page.get("CommonPrefixes", [])
        }
        return sorted(names - {""})

    def read(self, url: str) -> bytes:
        with located(url) as place:
            return self._client.get_object(**place)["Body"].read()

    def write(self, url: str, content: bytes) -> None:
        with located(url) as place:
            kind = mimetypes.guess_type(url)[0] or "application/octet-stream"
            self._client.put_object(**place, Body=content, ContentType=kind)

    def create(self, url: str, content: bytes) -> bool:
        with located(url) as place:
            try:
                self._client.put_object(**place, Body=content, IfNoneMatch="*")
            except ClientError as error:
                if error.response["Error"]["Code"] in LOST_SWAP:
                    return False
                raise
        return True

    def put(self, path: str, url: str) -> None:
        with located(url) as place:
            self._client.upload_file(path, **place)
            os.unlink(path)

    def flush(self, url: str) -> None:
        """An object is durable once it is written."""

    def copy(self, source: str, url: str) -> None:
        with located(source) as origin, located(url) as place:
            self._client.copy(origin, **place)

    def delete(self, url: str) -> None:
        with located(url) as place:
            self._client.delete_object(**place)

    def delete_folder(self, folder: str) -> None:
        for file in self.walk(folder):
            self.delete(file.url)

    def _copy_of(self, file: FileInfo) -> Path:
        name = hashlib.sha256(f"{file.url} {file.stamp}".encode()).hexdigest()
        return Path(self._copies.name, name + "".join(Path(file.url).suffixes[-2:]))

    def local_copy(self, file: FileInfo) -> str:
        path = self._copy_of(file)
        with self._downloading[path], located(file.url) as place:
            if not path.exists():
                self._client.download_file(**place, Filename=str(path))
        return str(path)

    def release_copies(self, files: list[FileInfo]) -> None:
        for file in files:
            self._copy_of(file).unlink(missing_ok=True)

    def client_options(self) -> dict[str, str]:
        with located("s3://"):
            credentials = self._session.get_credentials()
            if credentials is None:
                raise StorageError("no AWS credentials: set AWS_PROFILE or AWS_ACCESS_KEY_ID")
            keys = credentials.get_frozen_credentials()
        endpoint = self._client.meta.endpoint_url
        options = {
            "aws_access_key_id": keys.access_key,
            "aws_secret_access_key": keys.secret_key,
            "aws_session_token": keys.token,
            "aws_region": self._session.region_name or "us-east-1",
            "aws_endpoint_url": None if endpoint.endswith(".amazonaws.com") else endpoint,
            "aws_allow_http": "true" if endpoint.startswith("http://") else None,
        }
        return {name: value for name, value in options.items() if value}
