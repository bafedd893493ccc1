"""Listens, serves, and stops in good order."""

import asyncio
import logging
import os
import signal
import socket
import sys

import uvicorn

from seqedge.runtime.errors import SeqedgeError
from seqedge.server.app import create_app
from seqedge.server.errors import log
from seqedge.server.service import Service
from seqedge.server.settings import Settings

_LONGEST_HEAD = 1 << 17  # bytes; deep-translator sends its text in the query
# Longer than clients' pools keep a connection, or the server would close one just as it is used again.
_KEEP_ALIVE_SECONDS = 75
# A thread that parses a document makes the engine wait this long for the interpreter, at each step.
_SWITCH_SECONDS = 0.0005


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_app(service),
            http="h11",  # httptools has no limit on the size of headers
            h11_max_incomplete_event_size=_LONGEST_HEAD,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold query strings
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Documents exist only here, so their clients are still answered until they have fetched them."""
        self._service.queue.is_closed = True
        log.info("Stopping when the running work is finished. Ctrl-C stops at once.")
        while self._service.documents.are_awaited and not self.force_exit:
            await asyncio.sleep(0.1)
        await super().shutdown(sockets)


def listen(settings: Settings) -> socket.socket:
    host = settings.host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown address"
        raise SeqedgeError(
            f"Can't listen on {settings.host}:{settings.port}: {cause}. Check `host` and `port`."
        ) from None
    # Connections inherit this. Without it, each reply's body waits 40 ms for the ACK of its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(service: Service, listener: socket.socket) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    server = Server(service)
    sys.setswitchinterval(_SWITCH_SECONDS)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its warnings quote bytes of the body
    # uvicorn raises the signal again when it has stopped, which would make a clean stop look like a kill.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    log.info("Serving on %s", url_of(listener))
    server.run([listener])
