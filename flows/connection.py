"""Finds the Prefect server that a command should use, or starts a temporary one."""

import atexit
import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import urlsplit

from dq.core.errors import DqError
from dq.core.startup import importing
from dq.flows.server import Server


def configured_api() -> str | None:
    """From the environment or the active Prefect profile."""
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def check_reachable(api_url: str) -> None:
    import httpx
    from prefect.client.orchestration import get_client

    address = urlsplit(api_url)
    shown = address._replace(netloc=address.netloc.rpartition("@")[2], query="").geturl()
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)  # Unlike the health check, this needs the credentials.
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        settings = "PREFECT_API_AUTH_STRING or PREFECT_API_KEY"
        fix = f"check {settings}" if status in (401, 403) else "PREFECT_API_URL must end in /api"
        raise DqError(f"the Prefect server at {shown} answered HTTP {status}; {fix}") from None
    except (httpx.HTTPError, httpx.InvalidURL, RuntimeError, ValueError):
        fix = "start it, or unset PREFECT_API_URL to use a temporary server"
        raise DqError(f"cannot reach the Prefect server at {shown}; {fix}") from None


@functools.cache
def _temporary_server() -> Callable[[], str]:
    """Starts it, once, and returns the function that waits for its URL."""
    server = Server()
    atexit.register(server.stop)  # Prefect has sent its last logs and events by then.
    return functools.cache(server.wait_for_api)


def is_temporary() -> bool:
    """Whether this process's runs go to a server that ends with it, and has no UI."""
    return _temporary_server.cache_info().currsize > 0 and configured_api() == _temporary_server()()


@contextmanager
def connected(modules: Sequence[str] = (), served_api: str | None = None) -> Iterator[None]:
    """Flows called inside have a server.

    `modules` are imported while a temporary server starts. `served_api`, the server of a running
    `dq serve`, is used if none is set.
    """
    with importing():
        api_url = configured_api()
        served_api = served_api if not api_url and served_api and _lets_in(served_api) else None
        if not (api_url or served_api):
            _temporary_server()
        for module in ["prefect.flow_engine", "prefect.task_engine", *modules]:
            importlib.import_module(module)
    if api_url:
        check_reachable(api_url)
        yield
    else:
        with using(served_api or _temporary_server()()):
            yield


def _lets_in(api_url: str) -> bool:
    """Nobody asked for this server, so one that wants a password must not stop the run."""
    try:
        with using(api_url):
            check_reachable(api_url)
    except DqError as error:
        print(f"`dq serve` will not show this run: {error}", file=sys.stderr)
        return False
    return True


@contextmanager
def using(api_url: str) -> Iterator[str]:
    """Point Prefect at a server. Yields the address of its UI."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: api_url}) as settings:
        yield settings.ui_url or api_url.removesuffix("/api")
