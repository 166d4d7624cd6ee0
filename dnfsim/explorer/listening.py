"""A Bokeh server that answers only the page that it served, on this machine."""

import contextlib
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from typing import Any

from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets

_HOST = "127.0.0.1"


class _Prompt(BokehTornado):
    def new_connection(self, protocol: Any, socket: Any, *rest: Any, **options: Any) -> Any:
        socket.set_nodelay(True)  # or the system holds every frame back for 40 ms
        return super().new_connection(protocol, socket, *rest, **options)


@contextlib.asynccontextmanager
async def listening(layout: Callable[[], Any], port: int) -> AsyncIterator[str]:
    """Serve a new layout to every visitor of the address that this yields.

    The address holds a secret. A socket is accepted only from its origin, with a token that was signed for a page.
    """

    def fill(document: Any) -> None:
        document.title = "dnfsim"
        document.add_root(layout())

    sockets, secret = bind_sockets(port, _HOST), secrets.token_hex(16)
    origin = f"{_HOST}:{sockets[0].getsockname()[1]}"
    application = _Prompt(
        Application(FunctionHandler(fill)),
        prefix=f"/{secret}",
        extra_websocket_origins=[origin],
        sign_sessions=True,
        secret_key=secrets.token_bytes(32),
    )
    listener = HTTPServer(application)
    listener.add_sockets(sockets)
    logging.getLogger("tornado.access").setLevel(logging.ERROR)  # every browser asks for an icon
    server = BaseServer(IOLoop.current(), application, listener)
    server.start()
    try:
        yield f"http://{origin}/{secret}/"
    finally:
        server.unlisten()
        await listener.close_all_connections()
