"""The catalog that knows a table's current metadata."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from pyiceberg import catalog as catalogs
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError
from pyiceberg.io import PY_IO_IMPL
from pyiceberg.table import Table
from sqlalchemy import URL, make_url
from sqlalchemy.exc import DBAPIError

from dq import storage
from dq.core.errors import ConfigError, Conflict, DqError, StorageError
from dq.core.refusals import full_tmpdir

NAME, FILE = "dq", "catalog.db"
SQLITE = "sqlite:///"
FILE_IO = {PY_IO_IMPL: "dq.storage.iceberg.io.StoreIO"}


@contextmanager
def explained(place: str, fix: str = "check its files and its catalog") -> Iterator[None]:
    """A library's own words can hold a password or a cell's value, so they are left out."""
    try:
        yield
    except (DqError, Conflict):
        raise
    except Exception as error:
        if full := full_tmpdir(error, place):
            raise StorageError(full) from None
        cause = type(error).__name__
        if isinstance(error, OSError) and error.errno:
            cause = os.strerror(error.errno)
        raise StorageError(f"{place}: Iceberg failed ({cause}); {fix}") from None


class Catalog:
    """With no name, the default one of pyiceberg's own configuration."""

    def __init__(
        self,
        name: str | None = None,
        properties: Mapping[str, str] | None = None,
        place: str = "the default catalog of .pyiceberg.yaml",
    ) -> None:
        self._name, self._given, self._place = name, dict(properties or {}), place

    def connect(self) -> catalogs.Catalog:
        fix = "check its settings, its pyiceberg extra and that it is up"
        if not self._name:
            fix = "check that there is one and that it is up, or give the table's folder instead"
        with explained(self._place, fix):
            if folder := os.path.dirname(self._sqlite_file() or ""):
                os.makedirs(folder, exist_ok=True)
            return _connected(self._name, frozenset(self._properties().items()), self._inode())

    def find(self, identifier: str | tuple[str, ...]) -> Table | None:
        if self._sqlite_file() and not self._inode():  # Looking must not create it.
            return None
        catalog = self.connect()
        with explained(self._place, "check that it is up, and that the table's files are in place"):
            try:
                return catalog.load_table(identifier)
            except (NoSuchTableError, NoSuchNamespaceError):
                return None

    def load(self, name: str) -> Table:
        if "." not in name.strip("."):
            raise ConfigError(f'"{name}": name an Iceberg table as NAMESPACE.TABLE')
        if table := self.find(name):
            return table
        raise ConfigError(f'{self._place} has no table "{name}"; check the name and the catalog')

    def _properties(self) -> dict[str, str]:
        """Ours yield to those of .pyiceberg.yaml, which pyiceberg adds."""
        region = os.environ.get("AWS_REGION")  # boto3, and so the Glue catalog, overlooks it.
        ours = FILE_IO | ({"client.region": region} if region else {})
        config = catalogs._ENV_CONFIG
        theirs = config.get_catalog_config(self._name or config.get_default_catalog_name()) or {}
        return {name: value for name, value in ours.items() if name not in theirs} | self._given

    def _sqlite_file(self) -> str | None:
        uri = self._given.get("uri", "")
        return make_url(uri).database if uri.startswith(SQLITE) else None

    def _inode(self) -> int:
        """A connection must not outlive the file that it was made to."""
        path = self._sqlite_file()
        return os.stat(path).st_ino if path and os.path.exists(path) else 0


def with_defaults(
    given: dict[str, str], named: bool, lake: str, locate: Callable[[str], str], place: str
) -> dict[str, str]:
    """A catalog that nothing describes is a SQLite file in the lake."""
    if (uri := given.get("uri", "")).startswith(SQLITE) and "?" not in uri:
        return given | {"uri": sqlite_uri(locate(uri.removeprefix(SQLITE)), place)}
    if given or named:
        return given
    return {"type": "sql", "uri": sqlite_uri(storage.join(lake, FILE), place), "warehouse": lake}


def sqlite_uri(path: str, place: str) -> str:
    if storage.is_remote(path):
        raise ConfigError(
            f"{place}: a SQLite catalog cannot live in a bucket; name one that all"
            " writers share, as in `iceberg: {catalog: {type: glue}}`, or for a single machine"
            " `iceberg: {catalog: {uri: 'sqlite:///catalog.db'}}`"
        )
    return URL.create("sqlite", database=path, query={"timeout": "60"}).render_as_string()


@functools.lru_cache(maxsize=8)
def _connected(
    name: str | None, properties: frozenset[tuple[str, str]], inode: int
) -> catalogs.Catalog:
    for _ in range(2):  # A new SQL catalog creates two tables, and may lose a race for each.
        with suppress(DBAPIError):
            return catalogs.load_catalog(name, **dict(properties))
    return catalogs.load_catalog(name, **dict(properties))
