"""What the command does to its own process as it starts. Library code does none of it."""

import atexit
import gc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

AZURITE = re.compile(r"(?:^|BlobEndpoint=)(https?://[^/;]+)/\w")  # Only it has a path.


def set_variables() -> None:
    """The settings that libraries take from the environment alone."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # They report, and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's would spin as it is imported.
    for name in ("ENDPOINT", "SERVICE_ENDPOINT", "CONNECTION_STRING"):
        if found := AZURITE.search(os.environ.get(f"AZURE_STORAGE_{name}", "")):
            os.environ["AZURITE_BLOB_STORAGE_URL"] = found[1]
    if os.path.isfile(bundle := os.environ.get("AWS_CA_BUNDLE", "")):
        _trust(bundle)


def _trust(bundle: str) -> None:
    """Every client takes authorities from SSL_CERT_FILE, so the bundle is added to the usual."""
    import ssl
    import tempfile

    import certifi

    usual = ssl.get_default_verify_paths().cafile or certifi.where()
    with suppress(OSError):  # The store names a bundle that cannot be read.
        trusted, added = Path(usual).read_bytes(), Path(bundle).read_bytes()
        if added not in trusted:
            both = tempfile.NamedTemporaryFile(prefix="dq-", buffering=0)  # noqa: SIM115
            both.write(trusted + b"\n" + added)
            atexit.register(both.close)
            os.environ["SSL_CERT_FILE"] = both.name


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and no garbage: spare them every collection, the exit's too."""
    gc.disable()
    loaded = len(sys.modules)
    try:
        yield
    finally:
        if len(sys.modules) > loaded:
            gc.freeze()
        gc.enable()
