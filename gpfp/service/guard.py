"""What a request has to pass before it is parsed: who sent it, and how large it is."""

import asyncio
import hmac
import ipaddress
import re
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gpfp.core.errors import InputError

MOST_BODY_BYTES, BODY_SECONDS, SHORTEST_TOKEN = 256 * 1024, 10, 16


def check_token(token: str | None) -> None:
    if token is not None and not (isinstance(token, str) and re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token)):
        raise InputError(f"a token is {SHORTEST_TOKEN} or more ASCII characters, without spaces")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


class Guard:
    """ASGI middleware. A GET needs no token, since none tells anything of the map or of a walker."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        try:
            if self.token is None:
                _check_local(request)
            elif request.method != "GET":
                _check_bearer(request, self.token)
            waiting: list[Message] = [{"type": "http.request", "body": await _body(request)}]
        except HTTPException as error:
            return await JSONResponse({"detail": error.detail}, error.status_code, error.headers)(scope, receive, send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return waiting.pop() if waiting else await receive()

        # A body is JSON whatever it is labelled as, so that a plain `curl -d` works.
        headers = [header for header in scope["headers"] if header[0] != b"content-type"]
        await self.app({**scope, "headers": [*headers, (b"content-type", b"application/json")]}, replay, send)


def _check_local(request: Request) -> None:
    """A proxy, or a web page in a browser on this machine, would otherwise bring others to the loopback address."""
    host, origin = request.headers.get("host", "localhost"), request.headers.get("origin")
    if not (is_loopback(re.sub(r":\d+$", "", host)) and (request.client is None or is_loopback(request.client.host))):
        raise HTTPException(403, "without a token, the service answers only this machine, as localhost or 127.0.0.1")
    if origin is not None and origin.partition("://")[2] != host:
        raise HTTPException(403, "without a token, the service does not answer other sites' pages")


def _check_bearer(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        detail = "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"the body is larger than the limit of {MOST_BODY_BYTES:,} bytes")
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > MOST_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {BODY_SECONDS} s", {"Connection": "close"}) from None
    return bytes(body)
