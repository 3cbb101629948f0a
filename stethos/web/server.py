"""The app as a whole: its pages, its answers to what goes wrong, and the socket that it listens on."""

import logging
import mimetypes
import socket
from contextlib import suppress
from pathlib import Path

import jinja2
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.requests import ClientDisconnect

from stethos.errors import StethosError, naming
from stethos.io.files import MEGABYTE
from stethos.types import AGE_GROUPS
from stethos.version import __version__
from stethos.web import api
from stethos.web.access import Access
from stethos.web.campaign import Campaign
from stethos.web.guard import MAX_UPLOAD_BYTES, Guard, wants_data
from stethos.web.store import Conflict, NotFound, StorageError

USUAL_PORT = 7838  # a browser keeps unsent recordings by port, so the app should come back on the same one
COOKIE_S = 365 * 24 * 3600
WEB = Path(__file__).parent
STATUSES: dict[type[Exception], int] = {NotFound: 404, Conflict: 409, StorageError: 507}
DESCRIPTION = f"""Send the token with every request, as `Authorization: Bearer TOKEN`.
A request may hold up to {MAX_UPLOAD_BYTES // MEGABYTE} MB. A refusal gives its cause in `detail`, with the \
status 401 (token), 403 (Host or Origin), 404, 409 (changed elsewhere, or a duplicate), 413 (too large), \
422 (bad input) or 507 (the disk; try again later)."""

templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(WEB / "templates"), autoescape=True, undefined=jinja2.StrictUndefined
)


def create_app(campaign: Campaign, access: Access, host: str) -> FastAPI:
    MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES  # uploads stay in memory, out of the temporary folder
    for suffix, media_type in {".js": "text/javascript", ".css": "text/css"}.items():
        mimetypes.add_type(media_type, suffix)  # Windows takes these from its registry, which is often wrong
    app = FastAPI(
        title="Stethos",
        version=__version__,
        description=DESCRIPTION,
        docs_url=None,  # FastAPI's own docs load their scripts from the network
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.campaign, app.state.access = campaign, access
    app.include_router(api.router)
    app.add_api_route("/", _app_page, include_in_schema=False)
    app.add_api_route("/docs", _docs_page, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=WEB / "static"))
    app.mount("/viewer", StaticFiles(directory=WEB.parent / "report" / "static"))
    for kind in (StethosError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _refusal)
    app.add_middleware(Guard, access=access, host=host, refuse=_refusal)
    return app


def _app_page(request: Request) -> Response:
    return _page(request, "app.html", age_groups=AGE_GROUPS)


def _docs_page(request: Request) -> Response:
    return _page(request, "docs.html", api=request.app.openapi(), address=request.base_url)


def _page(request: Request, template: str, **values: object) -> Response:
    """A browser that has shown the token gets its lasting keys with the page."""
    access: Access = request.app.state.access
    data_key = access.data_key if request.state.trusted else ""
    page = templates.get_template(template).render(folder_id=access.folder_id, data_key=data_key, **values)
    response = HTMLResponse(page)
    response.set_cookie(access.cookie_name, access.cookie, COOKIE_S, httponly=True, samesite="lax")
    return response


def _refusal(request: Request, error: Exception) -> Response:
    status, detail, headers = STATUSES.get(type(error), 422), str(error), None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    if isinstance(error, RequestValidationError):
        detail = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
    if status == 401 and not wants_data(request):
        return HTMLResponse(templates.get_template("locked.html").render(), status, headers)
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


def listen(host: str, port: int | None) -> socket.socket:
    """With no port given: the usual one, or any if that is taken."""
    with naming(host):
        family = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0][0]
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, USUAL_PORT), family=family)
    with naming(f"port {port}" if port else host):
        return socket.create_server((host, port or 0), family=family)


def address_of(listener: socket.socket) -> str:
    """Where a browser on this computer finds the app."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until Ctrl-C, or until someone quits in the app."""
    config = uvicorn.Config(
        app,
        access_log=False,  # it would hold the token and the names of patients' files
        log_config=None,
        log_level=logging.ERROR,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    app.state.stop = lambda: setattr(server, "should_exit", True)
    # Accepted sockets inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.run([listener])
