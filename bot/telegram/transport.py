"""How requests reach Telegram."""

from typing import Any

import aiohttp
import httpx
from telegram.error import NetworkError, TimedOut
from telegram.request import HTTPXRequest, RequestData

from askhop.runtime.proxies import find_proxy

# A send that times out may still arrive, and would then be sent twice: so be patient.
READ_SECONDS, CONNECT_SECONDS = 30, 10


class Transport(HTTPXRequest):
    """Plain calls go through aiohttp, which takes a tenth off an answer's delay. Files and proxies stay with httpx."""

    def __init__(self, api_url: str) -> None:
        self._tls = httpx.create_ssl_context()
        super().__init__(
            read_timeout=READ_SECONDS,
            write_timeout=READ_SECONDS,
            connect_timeout=CONNECT_SECONDS,
            pool_timeout=READ_SECONDS,
            httpx_kwargs={"verify": self._tls},
        )
        self._is_direct = not find_proxy(api_url)
        self._session: aiohttp.ClientSession | None = None

    async def initialize(self) -> None:
        await super().initialize()
        if self._is_direct and not self._session:
            connector = aiohttp.TCPConnector(ssl=self._tls, limit=256, keepalive_timeout=5)
            self._session = aiohttp.ClientSession(connector=connector)

    async def shutdown(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
        await super().shutdown()

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *args: Any, **timeouts: Any
    ) -> tuple[int, bytes]:
        if not (self._session and request_data) or request_data.contains_files:
            return await super().do_request(url, method, request_data, *args, **timeouts)
        seconds = timeouts.get("read_timeout") or READ_SECONDS
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=seconds)
        try:
            async with self._session.post(
                url, data=request_data.json_parameters, timeout=timeout, allow_redirects=False
            ) as response:
                return response.status, await response.read()
        except TimeoutError:
            raise TimedOut from None
        except aiohttp.ClientError as error:
            raise NetworkError(type(error).__name__) from None  # Its message may hold the address, and so the token.
