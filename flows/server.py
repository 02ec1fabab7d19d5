"""A Prefect server in a child process that cannot outlive its parent.

Prefect's own temporary server survives `kill -9`, and writes to its parent's terminal.
This one ends when its standard input closes, as it does however the parent ends.
"""

import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from urllib.parse import urlsplit

from dq.core.errors import DqError
from dq.core.startup import importing

LOOPBACK = "127.0.0.1"
STOP_SECONDS = 15
SETTINGS = {  # Of the child, unless the user has set them.
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_UI_API_URL": "/api",
    # In memory, a killed server would forget to free the slots that its database shows as taken.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",  # noqa: E501
}


class Server:
    """Starts at once and in the background. Without a port it is temporary, and has no UI."""

    def __init__(self, port: int | None = None, host: str = LOOPBACK) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, host, str(port or 0)]
        self._host = LOOPBACK if host == "0.0.0.0" else host
        self._start()

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            self._command,
            env=SETTINGS | os.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # After Ctrl-C, runs still have states to record.
        )

    def wait_for_api(self) -> str:
        """The API's URL, once it answers."""
        for tries_left in (2, 1, 0):  # Two first runs can collide while creating the database.
            assert self._process.stdout
            if port := self._process.stdout.readline().strip():
                return f"http://{self._host}:{int(port)}/api"
            self._process.wait()
            self._log.seek(0)
            complaint = self._log.read().strip().splitlines() or ["it was killed"]
            self.stop()
            if tries_left:
                self._start()
        raise DqError(
            "the local Prefect server did not start; check PREFECT_HOME, or set PREFECT_API_URL "
            "to use another server. Its last words:\n" + "\n".join(complaint[-4:])
        )

    def stop(self) -> None:
        try:
            self._process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
        self._log.close()


@contextmanager
def local_server(host: str, port: int) -> Iterator[str]:
    """A full server, with its UI. Yields the API's URL."""
    try:
        socket.create_server((host, port)).close()
    except (OSError, OverflowError) as error:
        fix = f"pass another --port, or set PREFECT_API_URL=http://{host}:{port}/api to use it"
        raise DqError(f"cannot listen on {host}:{port}: {error.args[-1]}; {fix}") from None
    server = Server(port, host)
    try:
        yield server.wait_for_api()
    finally:
        server.stop()


def _named_origins() -> list[str]:
    """Where Prefect's settings say that the UI is reached. Its default of `*` names no place."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    urls = [*settings.server.api.cors_allowed_origins.split(","), settings.ui_url or ""]
    parts = (urlsplit(url.strip()) for url in urls)
    return [f"{url.scheme}://{url.netloc}" for url in parts if url.netloc]


def _serve(host: str, port: int) -> None:
    listener = socket.create_server((host, port))
    temporary, (address, port) = not port, listener.getsockname()
    with importing():
        import uvicorn
        from prefect.server.api.server import create_app
        from prefect.settings import PREFECT_SERVER_CORS_ALLOWED_ORIGINS, temporary_settings

        from dq.flows.guard import Guarded

        origins = [f"http://{host}:{port}", *_named_origins()]
        with temporary_settings({PREFECT_SERVER_CORS_ALLOWED_ORIGINS: ",".join(origins)}):
            api = create_app(ephemeral=temporary, final=True)
        app = Guarded(api, origins, exposed=not ip_address(address).is_loopback)

    class Announcing(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                print(port, flush=True)

    server = Announcing(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=5))

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True

    threading.Thread(target=end_with_parent, daemon=True).start()
    server.run([listener])
    os._exit(0)  # All is written, and tearing down the interpreter takes the user's time.


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
