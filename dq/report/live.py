"""Serves the project's report on loopback, as it stands at each request."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

from dq import config, storage
from dq.core.errors import DqError, is_failure, unexpected
from dq.core.hosts import FOREIGN_HOST, LOOPBACK, is_own_host
from dq.report.project_page import report_of
from dq.report.section_cache import SectionCache


class LiveReport:
    """Writes again only the sections of the datasets that have changed."""

    def __init__(self, config_path: str) -> None:
        self._config_path, self._cache = config_path, SectionCache()
        self._settings: storage.FileInfo | None = None
        self._one_at_a_time = threading.Lock()  # The runs need the memory.

    def html(self, name: str | None) -> str | None:
        """None if there is no such dataset."""
        with self._one_at_a_time:
            settings = storage.at(self._config_path).stat(self._config_path)
            project = config.load(self._config_path)
            if name and name not in project.datasets:
                return None
            if settings != self._settings:
                self._settings, self._cache = settings, SectionCache()
            return report_of(project, name, False, self._cache.section_of).html()


class ReportHandler(BaseHTTPRequestHandler):
    """`/` is every dataset, and `/NAME` is one."""

    def __init__(self, report: LiveReport, *request: Any) -> None:
        self._report = report
        super().__init__(*request)

    def do_GET(self) -> None:
        status, text = self._answer(unquote(urlsplit(self.path).path).strip("/"))
        body, kind = text.encode(), "html" if status == HTTPStatus.OK else "plain"
        self.send_response(status)
        self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def _answer(self, name: str) -> tuple[HTTPStatus, str]:
        if not is_own_host(self.headers.get("Host", "")):
            return HTTPStatus.FORBIDDEN, FOREIGN_HOST
        try:
            if page := self._report.html(name or None):
                return HTTPStatus.OK, page
            return HTTPStatus.NOT_FOUND, f'There is no dataset "{name}"; / shows them all.'
        except BaseException as error:
            if not is_failure(error):
                raise
            cause = str(error) if isinstance(error, DqError) else unexpected(error)
            return HTTPStatus.INTERNAL_SERVER_ERROR, f"The report cannot be written: {cause}"

    def log_message(self, format: str, *args: Any) -> None:
        pass


class ReportServer(ThreadingHTTPServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        """Only a browser that leaves before the page is sent gets here."""


@contextmanager
def report_server(config_path: str, ports: list[int]) -> Iterator[int]:
    """On the first of these ports that is free, which it yields. With 0, any will do."""
    handler = partial(ReportHandler, LiveReport(config_path))
    for port in ports:
        try:
            server = ReportServer((LOOPBACK[0], port), handler)
            break
        except (OSError, OverflowError) as error:
            refusal = f"cannot listen on {LOOPBACK[0]}:{port}: {error.args[-1]}"
    else:
        raise DqError(f"{refusal}; pass another --report-port")
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
