"""This module sets up the HTTP client through which requests reach Telegram."""

import httpx
from telegram.request import HTTPXRequest

from askhop.runtime.proxies import find_proxy

# A send that times out may still arrive, and would then be sent twice, so we are patient.
READ_SECONDS, CONNECT_SECONDS = 30, 10
# For each request, httpx's pool does work that grows with the square of its idle connections.
LIMITS = httpx.Limits(max_connections=256, max_keepalive_connections=32)


class Transport(HTTPXRequest):
    """A Transport is python-telegram-bot's own client, with our time limits and the proxy for the Bot API."""

    def __init__(self, api_url: str) -> None:
        super().__init__(
            read_timeout=READ_SECONDS,
            write_timeout=READ_SECONDS,
            connect_timeout=CONNECT_SECONDS,
            pool_timeout=READ_SECONDS,
            proxy=find_proxy(api_url),
            httpx_kwargs={"limits": LIMITS, "trust_env": False, "verify": httpx.create_ssl_context()},
        )
