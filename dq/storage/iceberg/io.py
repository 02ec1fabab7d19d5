"""pyiceberg reaches a bucket as the rest of dq does, with the credentials of its own machine."""

import io
import os
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyiceberg.io import PY_IO_IMPL, FileIO, InputFile, OutputFile, load_file_io

from dq import storage
from dq.core.errors import NotFound
from dq.storage import FileInfo
from dq.storage.local import explained

OWN_ACCESS = {"s3": ("s3.", "client."), "gs": ("gcs.",), "abfss": ("adls.",)}


class StoreIO(FileIO):
    """A catalog that brings an endpoint or credentials of its own is left to pyiceberg."""

    _theirs: FileIO | None = None

    def new_input(self, location: str) -> InputFile:
        return theirs.new_input(location) if (theirs := self._other(location)) else Stored(location)

    def new_output(self, location: str) -> OutputFile:
        theirs = self._other(location)
        return theirs.new_output(location) if theirs else Stored(location)

    def delete(self, location: str | InputFile | OutputFile) -> None:
        url = location if isinstance(location, str) else location.location
        (self._other(url) or storage.at(url)).delete(url)

    def _other(self, url: str) -> FileIO | None:
        if storage.is_remote(url):
            prefixes = OWN_ACCESS[url.partition(":")[0]]
            if not any(
                n.startswith(prefixes) and not n.endswith(".region") for n in self.properties
            ):
                return None
        if not self._theirs:
            endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
            properties = {"s3.endpoint": endpoint, **self.properties, PY_IO_IMPL: None}
            self._theirs = load_file_io({n: v for n, v in properties.items() if v}, url)
        return self._theirs


class Stored(InputFile, OutputFile):
    def __len__(self) -> int:
        return self._described().size

    def exists(self) -> bool:
        return storage.at(self.location).stat(self.location) is not None

    def open(self, seekable: bool = True) -> Any:
        """Never a Python file: Arrow's threads can hang on one when the process ends."""
        from dq.storage.buckets import store_of

        store = store_of(self.location)
        if self.location.endswith((".avro", ".json")):
            return pa.BufferReader(store.read(self.location))
        with tempfile.TemporaryDirectory(prefix="dq-", ignore_cleanup_errors=True) as folder:
            store.download(self._described(), path := Path(folder, "file"))
            return pa.OSFile(str(path))  # It outlives its name.

    def create(self, overwrite: bool = False) -> Any:
        if not overwrite and self.exists():
            raise FileExistsError(self.location)
        return Upload(self.location)

    def to_input_file(self) -> InputFile:
        return self

    def _described(self) -> FileInfo:
        if file := storage.at(self.location).stat(self.location):
            return file
        raise NotFound(f"{self.location}: no such file")


class Upload(io.BufferedWriter):
    """A local file that moves to the store when it is closed."""

    def __init__(self, url: str) -> None:
        self._url, self._folder = url, tempfile.TemporaryDirectory(prefix="dq-")
        with explained(self._folder.name):
            super().__init__(io.FileIO(os.path.join(self._folder.name, "file"), "w"))

    def close(self) -> None:
        if not self.closed:
            super().close()
            with self._folder:
                storage.at(self._url).put(self.name, self._url)
