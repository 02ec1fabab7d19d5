"""Why a request to an object store failed, from the error of obstore, deltalake or Polars.

They share one client, and so its wording. That is never passed on: it quotes signed URLs, and S3
answers an expired token with the token.

The same libraries write to TMPDIR on the way to a table, and do not say so when that is full.
"""

import os
import re
from pathlib import Path

DECORATION = re.compile(r"\s*(?:\x1b\[31m)?↳(?:\x1b\[0m)?")  # deltalake's, in place of each colon.
REQUEST = re.compile(r"Error performing (?:[A-Z]+|[a-z ]+ request)|Generic \w+ error")
STATUS = re.compile(r"status code: (\d{3})")
CODE = re.compile(r"<Code>([\w.]+)</Code>")
DENIAL = re.compile(r"<Message>([^<\n]*(?:not authorized|does not have)[^<\n]*)")
PATH = re.compile(r"\(path: (\w+://[^\n]*)\)")  # Polars'.
NO_ROOM = re.compile(r"No space left on device|[Dd]isk quota exceeded|Quota exceeded \(os error")
NEARLY_FULL = 64 * 2**20  # Bytes. What failed to be written has been removed by now.

RENEW = "the credentials have expired; renew them, and run again"
ALLOW = "check the credentials and their permissions"
LATER = "it is overloaded or failing, and retries did not help; run again later"
NO_BUCKET = "there is no such bucket; check its name"
BY_CODE = {
    "ExpiredToken": RENEW,
    "TokenRefreshRequired": RENEW,
    "AccessDenied": f"{ALLOW}; if S3 demands a KMS key, name it in AWS_SSE_KMS_KEY_ID",
    "NoSuchBucket": NO_BUCKET,
    "ContainerNotFound": "there is no such container; check its name",
    "RequestTimeTooSkewed": "this machine's clock is wrong; set it",
    "NotImplemented": "it lacks a feature, such as conditional writes; upgrade it",
}
BY_STATUS = {
    400: "check the credentials, which may have expired, and the store's settings",
    401: "the credentials are wrong or have expired; renew them",
    404: "the file is gone; run again",
    409: "another write to it was under way each time; run again later",
    412: "the file changed meanwhile; run again",
    429: LATER,
}
WITHOUT_STATUS = {
    "Invalid Access Key": "the account's key is not Base64; copy it again",
    "service account file": "the file of GOOGLE_APPLICATION_CREDENTIALS cannot be used; name a"
    " service account's key, or unset it and run `gcloud auth application-default login`",
    "did not match any known": "write it as abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER",
    "(code: ": "the store would not delete a file; check the permission to delete",
    "incorrectly configured region": "the bucket is in another region; set AWS_REGION to that",
    "certificate": "the store's certificate is not trusted; name its authority in SSL_CERT_FILE"
    " or AWS_CA_BUNDLE",
    "timed out": "the store did not answer in time; check the network, and run again",
    "Connection refused": "the store refused the connection; check its endpoint and that it is up",
    "dns error": "the store's host is unknown; check its name and the network",
    "HTTP error": "the connection to the store failed; check the network, and run again",
}


def answer(status: int, code: str = "") -> str:
    fix = BY_CODE.get(code) or BY_STATUS.get(status) or (LATER if status >= 500 else ALLOW)
    return f"the store answered {status} {code}".rstrip() + f": {fix}"


def refusal(error: BaseException, url: str = "") -> str | None:
    """The place, the cause and the fix. None if the error is not about a request or TMPDIR."""
    text = DECORATION.sub(":", str(error))
    if not STATUS.search(text) and (full := full_tmpdir(error, url)):
        return full
    if not REQUEST.search(text):
        return None
    place = url or _first(PATH, text) or "storage"
    if "token request" in text:
        return f"{place}: no credentials could be fetched; sign in to its cloud, and run again"
    if status := _first(STATUS, text):
        denial = _first(DENIAL, text)  # It names the missing permission.
        return f"{place}: {answer(int(status), _first(CODE, text))}" + (denial and f" ({denial})")
    text = re.sub(r"\w+://\S*", "", text)
    return next((f"{place}: {why}" for sign, why in WITHOUT_STATUS.items() if sign in text), None)


def full_tmpdir(error: BaseException, place: str = "") -> str | None:
    """The place, the cause and the fix, if it is TMPDIR and not `place` that has no room."""
    if not NO_ROOM.search(str(error)):
        return None
    import tempfile

    folder = tempfile.gettempdir()
    if not _is_at_fault(folder, place or str(getattr(error, "filename", None) or "")):
        return None
    return (
        f"{folder}: the folder for temporary files is full; free some space there, or set TMPDIR"
        " to a folder with more room, and run again"
    )


def _is_at_fault(tmpdir: str, place: str) -> bool:
    from shutil import disk_usage

    if "://" in place or place == tmpdir or place.startswith(os.path.join(tmpdir, "dq-")):
        return True
    free = disk_usage(tmpdir).free
    if not place:
        return free < NEARLY_FULL
    path = Path(place).absolute()
    existing = next(each for each in (path, *path.parents) if each.exists())
    return existing.stat().st_dev != os.stat(tmpdir).st_dev and free < disk_usage(existing).free


def _first(pattern: re.Pattern[str], text: str) -> str:
    return found[1] if (found := pattern.search(text)) else ""
