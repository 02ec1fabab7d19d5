"""A loopback proxy in front of moto that is as strict and as unreliable as S3, and counts requests.

It also takes the same requests in Google Cloud Storage's dialect.
"""

import http.client
import re
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

LOST = "lost"  # A fault: the request takes effect, and the connection then drops.
LANDED_500 = "500, having landed"
FAULTS = {409: "ConditionalRequestConflict", 500: "InternalError", 503: "SlowDown"}
SIGNED_FOR = re.compile(r"Credential=[^/]*/\d+/([^/]+)/s3/")


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # /BUCKET/KEY
    query: dict
    headers: dict

    @property
    def kind(self):
        if "list-type" in self.query:
            return "LIST"
        if "x-amz-copy-source" in self.headers:
            return "COPY"
        return "DELETE" if "delete" in self.query else self.method

    @property
    def is_swap(self):
        return self.method == "PUT" and self.headers.get("if-none-match") == "*"

    @property
    def starts_object(self):
        return "uploads" in self.query or (self.method == "PUT" and "uploadId" not in self.query)


@dataclass
class Proxy:
    url: str = ""
    region: str = "us-east-1"  # Of its buckets. Requests signed for another are redirected.
    page: int = 1000  # Names in one reply to a listing.
    kms_key: str | None = None  # Writes that do not name it are denied.
    is_expired: Callable = lambda token: False
    fault: Callable = lambda request: None  # One of FAULTS, LOST, LANDED_500 or None.
    requests: list = field(default_factory=list)
    injected: Counter = field(default_factory=Counter)

    def fail(self, fault, when=lambda request: True, times=1):
        """The next requests for which `when` holds meet this fault."""
        left = iter(range(times))
        self.fault = lambda r: fault if when(r) and next(left, None) is not None else None

    @contextmanager
    def counting(self):
        """Yields a Counter, which afterwards holds the block's requests by kind."""
        start, counts = len(self.requests), Counter()
        yield counts
        counts.update(request.kind for request in self.requests[start:])

    def refusal(self, request):
        signed = SIGNED_FOR.search(request.headers.get("authorization", ""))
        if signed and signed[1] != self.region:
            return error(301, "PermanentRedirect")
        if (token := request.headers.get("x-amz-security-token")) and self.is_expired(token):
            return error(400, "ExpiredToken", f"<Token-0>{token}</Token-0>")
        key = request.headers.get("x-amz-server-side-encryption-aws-kms-key-id")
        if self.kms_key and request.starts_object and key != self.kms_key:
            return error(403, "AccessDenied")
        if key and not request.starts_object:
            return error(400, "InvalidArgument")
        return None


def error(status, code, more=""):
    body = f'<?xml version="1.0" encoding="UTF-8"?>\n<Error><Code>{code}</Code>{more}</Error>'
    return status, {"content-type": "application/xml", "content-length": len(body)}, body.encode()


def as_s3(headers):
    """Google's XML API is S3's, but for the names of these headers."""
    headers = {name.replace("x-goog-", "x-amz-"): value for name, value in headers.items()}
    if headers.pop("x-amz-if-generation-match", None) == "0":
        headers["if-none-match"] = "*"
    if "x-amz-copy-source" in headers:
        headers["x-amz-copy-source"] = quote(unquote(headers["x-amz-copy-source"]))
    headers.setdefault("content-type", "application/octet-stream")
    if not headers.get("authorization", "").startswith("AWS4"):
        headers["authorization"] = "AWS4-HMAC-SHA256 Credential=a/1/us-east-1/s3/aws4_request"
    return headers


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def answer(self):
        proxy, url = self.server.proxy, urlsplit(self.path)
        headers = as_s3({name.lower(): value for name, value in self.headers.items()})
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        request = Request(self.command, unquote(url.path), query, headers)
        body = self.rfile.read(int(headers.get("content-length", 0)))
        proxy.requests.append(request)
        refusal = proxy.refusal(request)
        fault = None if refusal else proxy.fault(request)
        if refusal or fault:
            proxy.injected[fault or refusal[0]] += 1
        if refusal or fault in FAULTS:
            return self.reply(*refusal or error(fault, FAULTS[fault]))
        found = self.forward(request, body)
        if fault == LOST:
            self.close_connection = True
            return None
        return self.reply(*error(500, FAULTS[500]) if fault else found)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def forward(self, request, body):
        paging = {"max-keys": self.server.proxy.page} if request.kind == "LIST" else {}
        target = f"{quote(request.path)}?{urlencode(request.query | paging, quote_via=quote)}"
        moto = http.client.HTTPConnection(self.server.behind)
        with self.server.turn:  # moto's conditional write is not atomic by itself.
            moto.request(request.method, target, body, request.headers)
            reply = moto.getresponse()
            content = reply.read()
        moto.close()
        return reply.status, {name.lower(): value for name, value in reply.getheaders()}, content

    def reply(self, status, headers, body):
        headers |= {n.replace("x-amz-", "x-goog-"): v for n, v in headers.items() if "-meta-" in n}
        headers |= {"x-amz-bucket-region": self.server.proxy.region, "connection": "keep-alive"}
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def handle(self):
        with suppress(OSError):  # The client was killed, or did not trust the certificate.
            super().handle()


@contextmanager
def proxy_for(endpoint, tls=None, **settings):
    """`tls` is a server's SSLContext."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(128)
        if tls:
            server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.proxy, server.turn = Proxy(url, **settings), threading.Lock()
        server.behind = urlsplit(endpoint).netloc
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.proxy
        finally:
            server.shutdown()
