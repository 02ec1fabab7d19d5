"""What a web page can do to the local Prefect server."""

import os
from unittest import mock

import httpx
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dq.flows.guard import Guarded
from dq.flows.server import Server


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    settings = {
        "PREFECT_HOME": str(tmp_path_factory.mktemp("prefect")),
        "PREFECT_UI_URL": "https://ui.example/prefect",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "https://proxy.example",
    }
    with mock.patch.dict(os.environ, settings):
        server = Server()
    try:
        yield httpx.URL(server.wait_for_api() + "/")
    finally:
        server.stop()


# Host, Origin, and whether it is let in.
CALLERS = {
    "a program": ("127.0.0.1:PORT", None, True),
    "its own page": ("127.0.0.1:PORT", "http://127.0.0.1:PORT", True),
    "by name": ("localhost:PORT", "http://localhost:PORT", True),
    "through a tunnel": ("localhost:9", "http://localhost:9", True),
    "through a named proxy": ("proxy.example", "https://proxy.example", True),
    "from the named UI": ("127.0.0.1:PORT", "https://ui.example", True),
    "another site": ("127.0.0.1:PORT", "https://other.example", False),
    "another local site": ("127.0.0.1:PORT", "http://127.0.0.1:9", False),
    "a sandboxed page": ("127.0.0.1:PORT", "null", False),
    "a name pointed here": ("other.example:PORT", "http://other.example:PORT", False),
    "a name that only begins well": ("localhost.other.example:PORT", None, False),
}


@pytest.mark.parametrize("caller", CALLERS)
def test_only_its_own_pages_and_programs_can_write(api, caller):
    host, origin, is_let_in = CALLERS[caller]
    given = {"Host": host, "Origin": origin}
    headers = {name: text.replace("PORT", str(api.port)) for name, text in given.items() if text}
    typed = {"Content-Type": "application/json"} if is_let_in else {}
    body = f'{{"name": "{caller}"}}'
    answer = httpx.post(api.join("flows/"), content=body, headers=headers | typed, timeout=60)
    assert answer.status_code == (201 if is_let_in else 403)
    stored = httpx.get(api.join(f"flows/name/{caller}"), timeout=60)
    assert stored.status_code == (200 if is_let_in else 404)


def test_only_its_own_pages_can_open_a_websocket(api):
    url, options = f"ws://127.0.0.1:{api.port}/api/events/in", {"subprotocols": ["prefect"]}
    with connect(url, origin=f"http://127.0.0.1:{api.port}", **options) as opened:
        assert opened.response.status_code == 101
    with pytest.raises(InvalidStatus, match="403"):
        connect(url, origin="https://other.example", **options)


@pytest.mark.parametrize(
    "origin, status", [(None, 200), ("http://box:4200", 200), ("http://other.example", 403)]
)
def test_an_exposed_server_answers_to_any_name_but_not_to_any_page(origin, status):
    client = TestClient(Guarded(PlainTextResponse(""), [], exposed=True), "http://box:4200")
    assert client.post("/", headers={"Origin": origin} if origin else {}).status_code == status
