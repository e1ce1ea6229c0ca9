"""Running the service on Uvicorn."""

import logging
import socket
from typing import Any

import uvicorn
from threadpoolctl import threadpool_limits

from gpfp.core.choices import PORT
from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap
from gpfp.service.app import create_app
from gpfp.service.guard import is_loopback

KEEP_ALIVE_SECONDS, STOP_SECONDS = 75, 5
log = logging.getLogger("gpfp")


def serve(
    radio_map: RadioMap | PathLike, host: str = "127.0.0.1", port: int = PORT, token: str | None = None, **options: Any
) -> None:
    """Answer requests until interrupted. No request is logged.

    Args:
        radio_map: A map, or the path of its file.
        host: The address to listen on. Any but the loopback address needs a token.
        port: 0 takes any that is free.
        token: As in `create_app`.
        **options: The other options of `create_app`.
    """
    if token is None and not is_loopback(host):
        raise InputError(
            f"positions are personal data, so serving on {host!r} needs a token: "
            "set GPFP_TOKEN or give --token-file, or in Python token="
        )
    if not 0 <= port < 2**16:
        raise InputError(f"a port is a number from 0 to 65535, not {port}")
    app, host = create_app(radio_map, token=token, **options), host.strip("[]")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    with listener:
        # Else an answer's body waits 40 ms for the client to acknowledge its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("Serving on %s, with its API at %s/docs. Stop with Ctrl-C.", address, address)
        if not is_loopback(host):
            log.warning("HTTP is not encrypted. Beyond a network that you trust, put a proxy with TLS in front.")
        settings = uvicorn.Config(
            app,
            http="h11",  # which limits the size of headers
            ws="none",
            access_log=False,  # paths have the walkers' names
            log_config=None,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        with threadpool_limits(1, "blas"):  # one scan is too little to share, and waiting threads spin
            uvicorn.Server(settings).run([listener])
