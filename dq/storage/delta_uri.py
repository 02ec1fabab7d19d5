"""The addresses of a Delta table and of its files, whatever characters they have."""

import functools
import os
import re
import tempfile
from contextlib import suppress
from urllib.parse import quote, unquote

from dq import storage
from dq.core.errors import ConfigError
from dq.storage.local import explained

ESCAPE = re.compile("%[0-9a-fA-F]{2}")
ABSOLUTE = re.compile(r"(\w+:)?/")


def delta_uri(url: str) -> str:
    if "://" in url:
        if ESCAPE.search(url):
            raise ConfigError(
                f"{url}: deltalake cannot open a prefix with % before two hex digits; rename it"
            )
        root, key = storage.split(url)
        return f"{root}/{quote(key)}"
    if not ESCAPE.search(os.path.realpath(url)):
        return url
    # deltalake decodes a local path twice. It resolves a link to the table, but not links in it.
    alias = _alias(url).name
    with explained(url):
        os.makedirs(os.path.join(url, "_delta_log"), exist_ok=True)
        for name in os.listdir(url):
            with suppress(FileExistsError):
                os.symlink(os.path.join(url, name), os.path.join(alias, name))
    return alias


def located(url: str, path: str) -> str:
    """The file that a log's path names, spelled as a listing of the table at `url` spells it."""
    path = unquote(path)
    if not ABSOLUTE.match(path):
        return storage.join(url, path)
    path = re.sub(r"^file:(//(localhost)?(?=/))?", "", re.sub("^s3[an]:", "s3:", path))
    if storage.is_remote(url) or storage.is_remote(path):
        return path
    real, table = os.path.realpath(path), storage.join(os.path.realpath(url), "")
    return storage.join(url, real.removeprefix(table)) if real.startswith(table) else path


@functools.cache
def _alias(url: str) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="dq-")
