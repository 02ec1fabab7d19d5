"""From a URL to the store of its bucket. A cloud's credentials are resolved once for all."""

import functools
import json
import os
import threading
from typing import TYPE_CHECKING

from dq import storage
from dq.core.errors import ConfigError
from dq.storage.azure import Azure
from dq.storage.objects import Access, ObjectStore

if TYPE_CHECKING:
    from dq.storage.aws import Aws

SETTINGS = ("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_HOST")


def store_of(url: str) -> ObjectStore:
    names = (name for name in os.environ if name.startswith(SETTINGS))
    return _buckets(frozenset((name, os.environ[name]) for name in names)).store(url)


@functools.cache
def _buckets(environment: frozenset[tuple[str, str]]) -> "Buckets":
    return Buckets()


class Buckets:
    def __init__(self) -> None:
        self._stores: dict[str, ObjectStore] = {}
        self._azure, self._lock = Azure(), threading.Lock()

    def store(self, url: str) -> ObjectStore:
        root, _ = storage.split(url)
        if root.endswith("://"):
            raise ConfigError(f"{url}: it names no bucket; write {root}BUCKET/FOLDER")
        with self._lock:
            if root not in self._stores:
                self._stores[root] = ObjectStore(root, self._access(root))
            return self._stores[root]

    def _access(self, root: str) -> Access:
        if root.startswith("gs://"):
            return google_access
        cloud = self._aws if root.startswith("s3://") else self._azure
        return functools.partial(cloud.access, root)

    @functools.cached_property
    def _aws(self) -> "Aws":
        from dq.storage.aws import Aws

        return Aws()


def google_access() -> dict[str, str]:
    """deltalake takes no token for Google, so each client finds the default credentials itself."""
    if not (host := os.environ.get("STORAGE_EMULATOR_HOST", "").rstrip("/")):
        return {}
    nobody = dict.fromkeys(("client_email", "private_key", "private_key_id"), "")
    emulator = {"gcs_base_url": host if "://" in host else f"http://{host}", "disable_oauth": True}
    return {"google_service_account_key": json.dumps(nobody | emulator), "allow_http": "true"}
