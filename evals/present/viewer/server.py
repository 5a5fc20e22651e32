"""The viewer's web server, on loopback, and beside it the OTLP receiver."""

import asyncio
import importlib
import secrets
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from evals.drivers.gateway.exports import acknowledgement, read_export
from evals.interop.receiver import QUIET_SECONDS, Receiver
from evals.models.wire.format import BAD_SHAPE
from evals.present.html.templating import asset, asset_names, render
from evals.present.viewer.comparison import warm_up
from evals.present.viewer.pages import PAGES
from evals.present.viewer.query import Page, Query
from evals.present.viewer.review import REVIEW, judges_page, label_handler, review_page, with_link
from evals.store.reader import Reader
from evals.store.stamp import stamp_of
from evals.store.writer import Writer
from evals.util.errors import InputError
from evals.util.threads import wait_for

_TRACES, _LOGS = "/v1/traces", "/v1/logs"
HOST = "127.0.0.1"

# A page elsewhere can point its own name at 127.0.0.1, but it cannot forge this header.
_OUR_NAMES = (HOST, "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline';"
    " img-src data:; frame-ancestors 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_NO_STAMP = '<main data-stamp="">'
_CONTENT_TYPES = {"css": "text/css", "js": "text/javascript"}


def application(db: Path, *, review: bool = False) -> web.Application:
    app = web.Application(middlewares=[_check_host])
    pages = PAGES | {"/runs/{run}/judges": partial(judges_page, reviewing=review)}
    pages[REVIEW] = _no_review
    if review:
        token = secrets.token_urlsafe()
        pages[REVIEW] = partial(review_page, token=token)
        app.router.add_post(REVIEW, label_handler(db, token))
    for path, page in pages.items():
        app.router.add_get(path, _handler(db, page, review))
    app.router.add_get("/static/{name}", _static)
    return app


async def serve(app: web.Application, port: int, announce: Callable[[str], None]) -> None:
    """Serve until cancelled, and pass the URL to `announce` once it answers."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, HOST, port).start()
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port}. Choose another with --port."
            ) from error
        announce(f"http://{HOST}:{runner.addresses[0][1]}")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


@web.middleware
async def _check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
    host = request.headers.get("Host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if name.lower() not in _OUR_NAMES:
        raise web.HTTPForbidden(text=f"Open the viewer at {HOST} or localhost.")
    response = await handler(request)
    response.headers.update(_HEADERS)
    return response


def _no_review(reader: Reader, query: Query) -> str:
    raise InputError("this viewer is read-only. To label trials, start `evals view --review`.")


def _handler(db: Path, page: Page, review: bool) -> Handler:
    def build(request: web.Request) -> tuple[int, str | None]:
        """Return a page's status and HTML. An open page that is current gets no HTML."""
        query = Query(request.rel_url, request.match_info.get("run", ""))
        stamp = ""
        try:
            with Reader(db) as reader:
                stamp = stamp_of(reader)  # first, so that a change during the page is not missed
                if request.headers.get("If-None-Match") in ("*", f'"{stamp}"'):
                    return 304, None
                status, html = 200, page(reader, query)
            if review:
                html = with_link(html, query)
        except InputError as error:
            status, html = 404, render("viewer/problem.html", problem=str(error))
        return status, html.replace(_NO_STAMP, f'<main data-stamp="{stamp}">', 1)

    async def handle(request: web.Request) -> web.Response:
        status, html = await asyncio.to_thread(build, request)
        # Back must not show a labelled trial as it was before.
        headers = {"Cache-Control": "no-store"} if request.path == REVIEW else {}
        return web.Response(text=html, status=status, content_type="text/html", headers=headers)

    return handle


async def _static(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in asset_names():
        raise web.HTTPNotFound
    headers = {"Cache-Control": "max-age=600"}
    kind = _CONTENT_TYPES[name.rpartition(".")[2]]
    return web.Response(text=asset(name), content_type=kind, headers=headers)


def serve_viewer(
    db: Path, port: int, announce: Callable[[str], None], *, otlp: bool, review: bool
) -> None:
    app = application(db, review=review)
    if otlp:
        _add_otlp_routes(app, Writer(db))
    with Reader(db) as reader:
        warm_up(reader)
    if review:
        importlib.import_module("sqlite_utils")  # now, or the first label would wait for it
    wait_for(serve(app, port, announce))


def _add_otlp_routes(app: web.Application, writer: Writer) -> None:
    receiver = Receiver(writer)

    async def take(request: web.Request) -> web.Response:
        spans = await read_export(request, is_logs=request.path == _LOGS)
        try:
            await receiver.take(spans)
        except BAD_SHAPE as error:
            raise web.HTTPBadRequest(text=f"These spans cannot be read: {error}") from error
        return acknowledgement(request)

    async def flush_now_and_then() -> None:
        while True:
            await asyncio.sleep(1)
            await receiver.flush(QUIET_SECONDS)

    async def lifetime(app: web.Application) -> AsyncIterator[None]:
        async with writer:
            flushing = asyncio.create_task(flush_now_and_then())
            yield
            flushing.cancel()
            await receiver.close()

    app.router.add_post(_TRACES, take)
    app.router.add_post(_LOGS, take)
    app.cleanup_ctx.append(lifetime)
