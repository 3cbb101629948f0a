"""The checks that every request passes before any of its body is read."""

import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stethos.io.files import MEGABYTE
from stethos.web.access import Access

MAX_UPLOAD_BYTES = 100 * MEGABYTE
TOO_LARGE = f"the upload is larger than the limit of {MAX_UPLOAD_BYTES // MEGABYTE} MB"
SAFE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; script-src 'self' blob:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(
        self, app: ASGIApp, access: Access, host: str, refuse: Callable[[Request, HTTPException], Response]
    ):
        self.app, self.access, self.host, self.refuse = app, access, host.casefold(), refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFE_HEADERS)
            await send(message)

        request = Request(scope)
        try:
            self._check_source(request)
            self._check_token(request)
            _check_size(int(request.headers.get("content-length", 0)))
        except HTTPException as refusal:
            await self.refuse(request, refusal)(scope, receive, send_safely)
        else:
            await self.app(scope, _limited(receive), send_safely)

    def _check_source(self, request: Request) -> None:
        """A web site can point its own name at this computer, or have the browser send requests here."""
        host = request.headers.get("host", "")
        if not self._is_own(host):
            raise HTTPException(
                403, "the Host header does not name this server; use the link that it printed"
            )
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "requests from other web sites are refused")

    def _is_own(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if name == self.host or is_loopback(name):
                return True
            if not is_loopback(self.host):  # unlike a name, a numeric address cannot be pointed elsewhere
                return name == socket.gethostname().casefold() or bool(ipaddress.ip_address(name))
        return False

    def _check_token(self, request: Request) -> None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        request.state.trusted = (
            (scheme.casefold() in ("bearer", "token") and self.access.opens_data(bearer.strip()))
            or self.access.opens_data(request.query_params.get("token", ""))
            or self.access.use_ticket(request.query_params.get("ticket", ""))
        )
        has_cookie = self.access.opens_pages(request.cookies.get(self.access.cookie_name, ""))
        if not request.state.trusted and (wants_data(request) or not has_cookie):
            raise HTTPException(401, "the token is missing or wrong", {"WWW-Authenticate": "Bearer"})


def wants_data(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


def _limited(receive: Receive) -> Receive:
    """An upload need not state its length, so it is also counted while it arrives."""
    received_bytes = 0

    async def receive_within_limit() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        _check_size(received_bytes)
        return message

    return receive_within_limit


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_UPLOAD_BYTES:
        raise HTTPException(413, TOO_LARGE)
