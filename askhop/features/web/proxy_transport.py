"""How the tools' HTTP clients connect."""

import httpx

from askhop.runtime.proxies import find_proxy


class ProxyTransport(httpx.AsyncBaseTransport):
    """Sends each request through the proxy that askhop's environment names for it, or direct."""

    def __init__(self) -> None:
        self._by_proxy: dict[str | None, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if (proxy := find_proxy(str(request.url))) not in self._by_proxy:
            self._by_proxy[proxy] = httpx.AsyncHTTPTransport(proxy=proxy)
        return await self._by_proxy[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._by_proxy.values():
            await transport.aclose()
