"""Access to S3. boto3 alone reads all of AWS's standard settings, so every client is told by it."""

import os
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import exceptions
from botocore.config import Config
from botocore.credentials import RefreshableCredentials
from botocore.session import get_session

from dq.core.errors import ConfigError, StorageError
from dq.core.refusals import WITHOUT_STATUS, answer
from dq.storage.local import explained as on_disk
from dq.storage.store import CERTIFICATES

KEPT_SECONDS = 60  # Near their end boto3 fetches new keys at each call, and each needs new clients.


def session(region: str | None = None, core: Any = None) -> boto3.Session:
    """boto3 is the one AWS library that overlooks AWS_REGION."""
    region = region or os.environ.get("AWS_REGION") or None
    return boto3.Session(region_name=region, botocore_session=core)


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except exceptions.NoCredentialsError:
        raise StorageError(
            f"{url}: no AWS credentials; set AWS_PROFILE or AWS_ACCESS_KEY_ID"
        ) from None
    except exceptions.SSLError:
        raise StorageError(f"{url}: {WITHOUT_STATUS['certificate']}") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        host = urlsplit(error.kwargs.get("endpoint_url") or "").netloc.rpartition("@")[2]
        raise StorageError(
            f"{url}: the connection to {host or 'the store'} failed ({type(error).__name__});"
            " check the endpoint and the network"
        ) from None
    # It raises RuntimeError for keys that are expired as soon as they are fetched.
    except (exceptions.BotoCoreError, exceptions.ClientError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise StorageError(f"{url}: {cause}; check the AWS settings, or sign in again") from None


class Aws:
    """One identity, for all buckets."""

    def __init__(self) -> None:
        self._core, self._lock = get_session(), threading.Lock()
        self._addresses: dict[str, dict[str, str]] = {}
        self._keys: Any = None
        self._fetched = 0.0

    def access(self, root: str) -> dict[str, str]:
        with self._lock, explained(root):
            keys = self._fresh_keys()
            if root not in self._addresses:
                self._addresses[root] = self._authority() | self._address(root)
        options = {
            "aws_access_key_id": keys.access_key,
            "aws_secret_access_key": keys.secret_key,
            "aws_session_token": keys.token,
        }
        if key := os.environ.get("AWS_SSE_KMS_KEY_ID"):
            kind = os.environ.get("AWS_SERVER_SIDE_ENCRYPTION") or "aws:kms"
            options |= {"aws_server_side_encryption": kind, "aws_sse_kms_key_id": key}
        return self._addresses[root] | {name: value for name, value in options.items() if value}

    @cached_property
    def _session(self) -> boto3.Session:
        return session(core=self._core)

    def _fresh_keys(self) -> Any:
        if (source := self._session.get_credentials()) is None:
            raise exceptions.NoCredentialsError
        ending = isinstance(source, RefreshableCredentials) and source.refresh_needed(KEPT_SECONDS)
        if not self._keys or ending or time.time() > self._fetched + KEPT_SECONDS:
            self._keys, self._fetched = source.get_frozen_credentials(), time.time()
        return self._keys

    def _address(self, root: str) -> dict[str, str]:
        """Where boto3 ends up when it asks about the bucket, having followed any redirect."""
        bucket, sent = root.removeprefix("s3://"), []
        config = Config(retries={"mode": "standard", "max_attempts": 5}, connect_timeout=5)
        client = self._session.client("s3", config=config)
        client.meta.events.register("request-created.s3", lambda request, **_: sent.append(request))
        try:
            client.head_bucket(Bucket=bucket)
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            # Access may be to a prefix alone. If not, the next reply says more than a HEAD's can.
            if status not in (400, 401, 403, 404):
                raise StorageError(f"{root}: {answer(status)}") from None
        url, signing = sent[-1].url.rstrip("/"), sent[-1].context.get("signing", {})
        in_path = urlsplit(url).path.endswith(f"/{bucket}")
        endpoint = url.removesuffix(f"/{bucket}") if in_path else url
        return {
            "aws_region": signing.get("region") or client.meta.region_name,
            "aws_endpoint_url": endpoint,
            "aws_endpoint_url_s3": endpoint,  # Or the clients would prefer its variable.
            "aws_virtual_hosted_style_request": str(not in_path).lower(),
            "allow_http": str(url.startswith("http://")).lower(),
        }

    def _authority(self) -> dict[str, str]:
        """AWS's bundle of certificates, unless the whole process trusts it already."""
        if not (bundle := self._core.get_config_variable("ca_bundle")):
            return {}
        if not os.path.isfile(bundle):
            raise ConfigError(f"{bundle}: no such file; correct AWS_CA_BUNDLE or `ca_bundle`")
        with on_disk(bundle):
            usual = ssl.get_default_verify_paths().cafile
            is_trusted = usual and Path(bundle).read_bytes() in Path(usual).read_bytes()
        return {} if is_trusted else {CERTIFICATES: bundle}
