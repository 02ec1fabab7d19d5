"""Files on a local disk or in an object store, named by a path or a URL."""

from typing import TYPE_CHECKING, Any

from dq.core.errors import NotFound
from dq.storage.crc import crc_of
from dq.storage.local import LocalStore
from dq.storage.store import CERTIFICATES, FileInfo, Store
from dq.storage.sums import sums_of

if TYPE_CHECKING:
    import polars as pl

__all__ = ["FileInfo", "Store", "crc_of", "sums_of"]

SCHEMES = ("s3://", "gs://", "abfss://")


def is_remote(url: str) -> bool:
    return url.startswith(SCHEMES)


def split(url: str) -> tuple[str, str]:
    """A remote URL's bucket, as a URL, and the key in it."""
    scheme, _, place = url.partition("://")
    bucket, _, key = place.partition("/")
    return f"{scheme}://{bucket}", key


def join(base: str, *parts: str) -> str:
    return "/".join([base.rstrip("/"), *parts])


def at(url: str) -> Store:
    """The store that holds `url`."""
    if is_remote(url):
        from dq.storage.buckets import store_of

        return store_of(url)
    return LocalStore()


def checksum(file: FileInfo) -> str:
    """SHA-256 of the content."""
    return checksums(file)[0]


def checksums(file: FileInfo) -> tuple[str, str]:
    """SHA-256 and CRC-32."""
    return sums_of(file).whole(lambda: at(file.url).local_copy(file))


def release_copies(files: list[FileInfo]) -> None:
    at(files[0].url).release_copies(files)


def _copied(url: str) -> str:
    if not (file := at(url).stat(url)):
        raise NotFound(f"{url}: no such file")
    return at(url).local_copy(file)


def scan_parquet(url: str, *more: str, **options: Any) -> "pl.LazyFrame":
    """Files of one store, read by ranges. A name is neither a glob nor a source of columns."""
    import polars as pl

    urls = [url, *more]
    access: dict[str, Any] = at(url).client_options()
    if CERTIFICATES in access:  # Polars has no such option, so it reads copies.
        urls, access = [_copied(each) for each in urls], {}
    if access:
        access["max_retries"] = int(access["max_retries"])
    return pl.scan_parquet(
        urls,
        glob=False,
        hive_partitioning=False,
        storage_options=access or None,
        credential_provider=None,
        **options,
    )
