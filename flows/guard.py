"""Keeps web pages away from the local Prefect server, through which they could run code here.

CORS is not enough: it only hides answers, and a plain POST or a websocket needs no permission.
"""

from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dq.core.hosts import FOREIGN_HOST, is_own_host, is_own_origin

FOREIGN_ORIGIN = "Only this server's own pages may call it."
FIX = "To use another address, add it to PREFECT_SERVER_CORS_ALLOWED_ORIGINS."


@dataclass(frozen=True)
class Guarded:
    app: ASGIApp
    origins: Collection[str]  # Further addresses of its pages, such as a proxy's.
    exposed: bool  # Then other machines call it, by names that are not known here.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan" and (refusal := self._refusal(Headers(scope=scope))):
            is_http = scope["type"] == "http"
            answer = PlainTextResponse(f"{refusal} {FIX}", 403) if is_http else WebSocketClose()
        await answer(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host = headers.get("host", "")
        if not (self.exposed or is_own_host(host, self.origins)):
            return FOREIGN_HOST
        return None if is_own_origin(headers.get("origin"), host, self.origins) else FOREIGN_ORIGIN
