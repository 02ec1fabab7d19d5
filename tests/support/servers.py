"""Real servers on loopback: HTTP, SMTP, and moto for AWS."""

import email
import email.policy
import json
import os
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock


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

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        inbox.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield inbox
        finally:
            server.shutdown()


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

    with aws_server() as endpoint:
        boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket=name)
        yield f"s3://{name}"
