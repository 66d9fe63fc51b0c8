"""This module sends the web tools' requests. Their URLs hold queries and keys, so no error quotes one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx

from askhop.core.tool import ToolError
from askhop.runtime.proxies import find_proxy


class ProxyTransport(httpx.AsyncBaseTransport):
    """A ProxyTransport sends each request through the proxy that askhop's environment names for it, if any.

    httpx's own choice of proxy reads only `os.environ`, which `askhop.ask` must leave as it is.
    """

    def __init__(self) -> None:
        self._by_proxy: dict[str | None, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if (proxy := find_proxy(str(request.url))) not in self._by_proxy:
            self._by_proxy[proxy] = httpx.AsyncHTTPTransport(proxy=proxy)
        return await self._by_proxy[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._by_proxy.values():
            await transport.aclose()


def user_agent(contact: str) -> str:
    # Wikipedia allows twenty times as many requests to a client that names a contact.
    contact = " ".join(contact.encode("ascii", "ignore").decode().split())
    return f"askhop/1 ({contact})" if contact else "askhop/1"


@contextmanager
def explain_network_errors(service: str) -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        raise ToolError(f"{service} cannot be reached ({type(error).__name__}).", cause="unreachable") from None


def check_status(service: str, response: httpx.Response, causes: dict[int, str] | None = None) -> None:
    if (status := response.status_code) != 200:
        known = {429: "is limiting requests", **(causes or {})}
        raise ToolError(f"{service} {known.get(status, 'answered with an error')} (HTTP {status}).", cause="refused")


async def get_json(
    client: httpx.AsyncClient,
    service: str,
    url: str,
    params: dict[str, str],
    causes: dict[int, str] | None = None,
    *,
    headers: dict[str, str] | None = None,
    body: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    """Return the JSON object that a service answers with. With a `body`, the request is a POST."""
    with explain_network_errors(service):
        request = client.build_request("POST" if body else "GET", url, params=params, headers=headers, json=body)
        # A redirect would carry a key in the headers to another host.
        response = await client.send(request, follow_redirects=not headers)
    check_status(service, response, causes)
    try:
        return {**response.json()}
    except (ValueError, TypeError):
        raise ToolError(f"{service} did not answer in JSON.", cause="refused") from None
