"""The files of one bucket, in any cloud."""

import hashlib
import mimetypes
import os
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError, InvalidPathError
from obstore.store import AzureStore, GCSStore, S3Store

from dq.core.errors import ConfigError, NotFound, StorageError
from dq.core.refusals import refusal
from dq.storage import local
from dq.storage.store import CERTIFICATES, FileInfo
from dq.storage.swap import WRITER, swap

Access = Callable[[], dict[str, str]]  # The endpoint, and credentials that are fresh.

CLIENTS: dict[str, Callable[..., Any]] = {
    # Its `from_url` refuses an option that its constructor takes.
    "s3": lambda root, **options: S3Store(root.removeprefix("s3://"), **options),
    "gs": GCSStore.from_url,
    "abfss": AzureStore.from_url,
}
MOST_RETRIES = 10  # Of one request, over about five seconds.
TIMEOUT = "120s"  # For one request, which carries at most one part.
PART_BYTES, PARTS_AT_ONCE = 8 * 2**20, 8
ODD_NAME = "has an empty, `.` or `..` folder or a control character in its name; rename it"


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except InvalidPathError as error:
        name = re.search(r'Path "(.*?)" contained', str(error), re.DOTALL)
        raise StorageError(f"{url}: {repr(name[1]) if name else 'a file'} {ODD_NAME}") from None
    except (BaseError, FileNotFoundError) as error:
        if isinstance(error, FileNotFoundError) and not re.search(
            "<Code>(NoSuchBucket|ContainerNotFound)", str(error)
        ):
            raise NotFound(f"{url}: no such file") from None
        otherwise = f"{url}: its client failed ({type(error).__name__}); check the store's settings"
        raise StorageError(refusal(error, url) or otherwise) from None


class ObjectStore:
    def __init__(self, root: str, access: Access) -> None:
        """`root` is the bucket's URL."""
        self._root, self._access = root, access
        self._connection: tuple[dict[str, str], Any] | None = None
        self._lock = threading.Lock()
        self._copies = tempfile.TemporaryDirectory(prefix="dq-")
        self._downloading: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    def stat(self, url: str) -> FileInfo | None:
        if url.endswith("/") or not (key := self._key(url)):
            return None
        client = self._client()
        with suppress(NotFound), explained(url):
            try:
                return self._described(client.head(key))
            except BaseError:  # Only the reply to a GET says why.
                return self._described(client.get(key).meta)
        return None

    def walk(self, folder: str, after: str = "") -> list[FileInfo]:
        prefix = self._key(folder)
        offset = f"{prefix}/{after}".lstrip("/") if after else None
        with explained(folder):
            found = self._client().list(prefix, offset=offset).collect()
        # The client lists the marker `a/`, which consoles and Hadoop write, as an empty file `a`.
        empty = {each["path"] for each in found if not each["size"]}
        folders = {prefix, *(p for each in found for p in _parents(each["path"]))} if empty else ()
        return [
            self._described(each)
            for each in sorted(found, key=lambda each: each["path"])
            if each["size"] or (each["path"] not in folders and self._is_file(each["path"]))
        ]

    def children(self, folder: str) -> list[str]:
        prefix = self._key(folder)
        with explained(folder):
            found = self._client().list_with_delimiter(prefix)
        keys = {*found["common_prefixes"], *(each["path"] for each in found["objects"])}
        return sorted(key.rpartition("/")[2] for key in keys - {prefix})

    def read(self, url: str) -> bytes:
        with explained(url):
            return bytes(self._client().get(self._key(url)).bytes())

    def write(self, url: str, content: bytes) -> None:
        with explained(url):
            self._client().put(self._key(url), content, attributes=_typed(url))

    def create(self, url: str, content: bytes) -> bool:
        client, key = self._client(), self._key(url)

        def write(name: str) -> None:
            client.put(key, content, mode="create", attributes=_typed(url) | {WRITER: name})

        def written_by() -> str | None:
            with suppress(NotFound), explained(url):
                return client.get(key).attributes.get(WRITER, "")
            return None

        with explained(url):
            return swap(url, write, written_by, lambda error: isinstance(error, AlreadyExistsError))

    def put(self, path: str, url: str) -> None:
        parts = {"chunk_size": PART_BYTES, "max_concurrency": PARTS_AT_ONCE}
        with local.explained(path), explained(url):
            self._client().put(self._key(url), Path(path), **parts)
            os.unlink(path)

    def flush(self, url: str) -> None:
        """An object is durable once it is written."""

    def copy(self, source: str, url: str) -> None:
        with explained(url):
            self._client().copy(self._key(source), self._key(url))

    def delete(self, url: str) -> None:
        with suppress(NotFound), explained(url):
            self._client().delete(self._key(url))

    def delete_folder(self, folder: str) -> None:
        urls = [file.url for file in self.walk(folder)]
        try:
            with explained(folder):
                self._client().delete([self._key(url) for url in urls])
        except NotFound:  # Another process is deleting them too, which ended the batch.
            for url in urls:
                self.delete(url)
        if self._root.startswith("abfss:"):  # Data Lake Storage keeps a folder once it is empty.
            with suppress(StorageError):
                self.delete(folder)

    def download(self, file: FileInfo, path: Path) -> None:
        """Its parts are fetched side by side, and are all of one version."""
        key = self._key(file.url)

        def fetch(start: int, **conditions: str) -> Any:
            options = {"range": (start, start + PART_BYTES), **conditions}
            with explained(file.url):
                part = self._client().get(key, options=options)
                found, content = part.meta, part.bytes()
            with path.open("rb+") as target:
                target.seek(start)
                target.write(content)
            return found

        with local.explained(str(path)), ThreadPoolExecutor(PARTS_AT_ONCE) as pool:
            path.write_bytes(b"")
            if file.size:
                first = fetch(0)
                starts = range(PART_BYTES, first["size"], PART_BYTES)
                list(pool.map(lambda start: fetch(start, if_match=first["e_tag"]), starts))

    def local_copy(self, file: FileInfo) -> str:
        path = self._copy_of(file)
        with self._downloading[path]:
            if not path.exists():
                draft = path.with_suffix(".unfinished")
                try:
                    self.download(file, draft)
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
        return str(path)

    def release_copies(self, files: list[FileInfo]) -> None:
        for file in files:
            self._copy_of(file).unlink(missing_ok=True)

    def client_options(self) -> dict[str, str]:
        with self._lock:
            return self._access() | {"timeout": TIMEOUT, "max_retries": str(MOST_RETRIES)}

    def _client(self) -> Any:
        options = self.client_options()
        if not self._connection or self._connection[0] != options:
            config: Any = dict(options)
            retries = int(config.pop("max_retries"))
            http: Any = {name: config.pop(name) for name in {"allow_http", "timeout"} & set(config)}
            if bundle := config.pop(CERTIFICATES, None):
                http["root_certificate"] = Path(bundle).read_bytes()
            connect = CLIENTS[self._root.partition(":")[0]]
            client = connect(
                self._root,
                config=config,
                client_options=http,
                retry_config={"max_retries": retries},
            )
            self._connection = options, client
        return self._connection[1]

    def _key(self, url: str) -> str:
        key = url.removeprefix(self._root).removeprefix("/").rstrip("/")
        if key and ({"", ".", ".."} & set(key.split("/")) or re.search(r"[\0-\x1f\x7f]", key)):
            raise ConfigError(f"{url!r} {ODD_NAME}")
        return key

    def _described(self, found: Any) -> FileInfo:
        stamp = '"{}"'.format((found["e_tag"] or "").strip('"'))  # Azure's listings have no quotes.
        return FileInfo(
            f"{self._root}/{found['path']}", found["size"], found["last_modified"], stamp
        )

    def _is_file(self, key: str) -> bool:
        """An empty folder is told by asking, but a request for each `_SUCCESS` would add up."""
        name = key.rpartition("/")[2]
        return "." in name or name[0] == "_" or self.stat(f"{self._root}/{key}") is not None

    def _copy_of(self, file: FileInfo) -> Path:
        name = hashlib.sha256(f"{file.url} {file.stamp}".encode()).hexdigest()
        return Path(self._copies.name, name + "".join(Path(file.url).suffixes[-2:]))


def _parents(key: str) -> Iterator[str]:
    return map(str, PurePosixPath(key).parents)


def _typed(url: str) -> dict[str, str]:
    """So that a browser shows a report."""
    return {"Content-Type": mimetypes.guess_type(url)[0] or "application/octet-stream"}
