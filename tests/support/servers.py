"""Real servers on loopback: HTTP, SMTP, moto for AWS, and Azurite for Azure."""

import base64
import email
import email.policy
import email.utils
import hmac
import json
import logging
import os
import socket
import subprocess
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from support.proxy import proxy_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes


@dataclass
class HttpInbox:
    """Keeps the requests that it accepted. Set `status` to make it refuse."""

    url: str = ""
    status: int = 200
    requests: list = field(default_factory=list)
    refused: int = 0

    def json(self, path=""):
        return [json.loads(r.body) for r in self.requests if r.path.startswith(path)]


@contextmanager
def serving(handler):
    """Yields the URL at which this class of handler answers."""
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def http_server():
    inbox = HttpInbox()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if inbox.status < 300:
                inbox.requests.append(Received(self.path, dict(self.headers), body))
            else:
                inbox.refused += 1
            self.send_response(inbox.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with serving(Handler) as inbox.url:
        yield inbox


@dataclass
class Mailbox:
    url: str  # For Apprise.
    messages: list = field(default_factory=list)

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.SMTP))
        return "250 OK"


@contextmanager
def smtp_server():
    from aiosmtpd.controller import Controller

    port = free_port()
    mailbox = Mailbox(f"mailto://127.0.0.1:{port}?from=dq@example.com&to=oncall@example.com")
    controller = Controller(mailbox, hostname="127.0.0.1", port=port, ready_timeout=30)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


@contextmanager
def aws_server():
    """Yields moto's endpoint. Meanwhile the environment points every AWS client at it."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    try:
        with mock.patch.dict(os.environ, environment):
            yield endpoint
    finally:
        server.stop()


@contextmanager
def s3_bucket(name="lake"):
    """Yields the `s3://` URL of a new bucket on moto."""
    import boto3

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # moto logs every request.
    with aws_server() as endpoint:
        boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket=name)
        yield f"s3://{name}"


@contextmanager
def cloud_settings(**variables):
    """These, and none of the Azure or Google settings of whoever runs the tests."""
    kept = {n: v for n, v in os.environ.items() if not n.startswith(("AZUR", "GOOGLE_"))}
    # Without these, a client that has no key would ask a metadata address for one.
    kept["AZURE_TOKEN_CREDENTIALS"] = "EnvironmentCredential"
    kept.setdefault("STORAGE_EMULATOR_HOST", f"127.0.0.1:{free_port()}")
    with mock.patch.dict(os.environ, kept | variables, clear=True):
        yield


@contextmanager
def proxied_bucket(scheme="s3", **settings):
    """Yields a new bucket's URL, `s3://` or `gs://`, and the Proxy through which it is reached."""
    with (
        s3_bucket(name := f"b{uuid.uuid4().hex[:12]}"),
        proxy_for(os.environ["AWS_ENDPOINT_URL"], **settings) as proxy,
        cloud_settings(AWS_ENDPOINT_URL=proxy.url, STORAGE_EMULATOR_HOST=proxy.url),
    ):
        yield f"{scheme}://{name}", proxy


@contextmanager
def aws_profile(folder):
    """Keys come only from a profile's `credential_process`. Yields a function that issues new ones."""
    keys, config = folder / "keys.json", folder / "aws-config"
    config.write_text(f"[profile renewed]\ncredential_process = cat '{keys}'\n")

    def issue(token, seconds):
        end = datetime.fromtimestamp(datetime.now().timestamp() + seconds, UTC).isoformat()
        found = {"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b", "SessionToken": token}
        (draft := folder / "keys.new").write_text(json.dumps(found | {"Expiration": end}))
        draft.replace(keys)

    with mock.patch.dict(os.environ, AWS_CONFIG_FILE=str(config), AWS_PROFILE="renewed"):
        del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        yield issue


@contextmanager
def azurite_container(program):
    """Yields the `abfss://` URL of a new container, on this `azurite-blob`."""
    import httpx

    port, key = free_port(), base64.b64encode(b"testing").decode()
    endpoint = f"http://127.0.0.1:{port}/dqtest"
    flags = ["--disableTelemetry", "--inMemoryPersistence", "--silent", "--skipApiVersionCheck"]
    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), *flags]
    accounts = {"AZURITE_ACCOUNTS": f"dqtest:{key}"}
    with subprocess.Popen(command, env=os.environ | accounts, stdout=subprocess.PIPE) as server:
        try:
            assert any(b"successfully listens" in line for line in server.stdout)
            headers = {
                "x-ms-date": email.utils.formatdate(usegmt=True),
                "x-ms-version": "2023-11-03",
            }
            signed = ["PUT", *[""] * 11, *(f"{name}:{value}" for name, value in headers.items())]
            text = "\n".join([*signed, "/dqtest/dqtest/data", "restype:container"])
            signature = base64.b64encode(hmac.digest(b"testing", text.encode(), "sha256")).decode()
            headers["Authorization"] = f"SharedKey dqtest:{signature}"
            httpx.put(f"{endpoint}/data?restype=container", headers=headers).raise_for_status()
            connection = f"AccountName=dqtest;AccountKey={key};BlobEndpoint={endpoint};"
            with cloud_settings(
                AZURE_STORAGE_CONNECTION_STRING=connection,
                AZURITE_BLOB_STORAGE_URL=f"http://127.0.0.1:{port}",
            ):
                yield "abfss://data@dqtest.dfs.core.windows.net"
        finally:
            server.kill()
