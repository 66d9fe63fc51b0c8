"""Downloads a page from an address that nobody vouches for."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from askhop.tools.tool import ToolError
from askhop.tools.web.addresses import Resolver, public_addresses, system_resolver
from askhop.tools.web.services import check_status, reaching

MAX_REDIRECTS = 5
MAX_BYTES = 3_000_000
"""What lies beyond this, before or after decompression, is left unread."""

_TEXT_TYPES = ("text/", "application/xhtml", "application/xml", "application/json")


@dataclass(frozen=True)
class Page:
    url: str
    content_type: str
    body: bytes


@dataclass(frozen=True)
class Downloader:
    user_agent: str
    resolve: Resolver = system_resolver
    transport: httpx.AsyncBaseTransport | None = None

    async def get(self, address: str) -> Page:
        with reaching("The site"):
            url = httpx.URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                reply = await self._visit(url)
                if isinstance(reply, Page):
                    return reply
                url = reply
        raise ToolError("The page redirects too many times.")

    async def _visit(self, url: httpx.URL) -> Page | httpx.URL:
        *first, last = (await public_addresses(url, self.resolve))[:3]
        for address in first:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._request(url, address)
        return await self._request(url, last)

    async def _request(self, url: httpx.URL, address: str) -> Page | httpx.URL:
        """The page, or where it redirects to. Connects to the checked address, whatever DNS says by now."""
        host = url.raw_host.decode("ascii")

        async def name_the_tunnel(event: str, arguments: dict[str, Any]) -> None:
            # Through an HTTP proxy, httpcore ignores sni_hostname and would expect the address's certificate.
            if event == "proxy.start_tls.started":
                arguments["server_hostname"] = host

        headers = {"Host": url.netloc.decode(), "User-Agent": self.user_agent, "Accept-Encoding": "gzip"}
        extensions = {"sni_hostname": host, "trace": name_the_tunnel}
        # A client for each request: hosts that share an address must share no connection and no cookie.
        async with (
            httpx.AsyncClient(transport=self.transport, timeout=httpx.Timeout(None, connect=5)) as client,
            client.stream("GET", url.copy_with(host=address), headers=headers, extensions=extensions) as reply,
        ):
            if reply.has_redirect_location:
                return url.join(reply.headers["Location"])
            check_status("The site", reply, {403: "refuses automatic readers", 404: "has no such page"})
            content_type = reply.headers.get("Content-Type", "text/html").lower()
            if not content_type.startswith(_TEXT_TYPES):
                raise ToolError(f"Only web pages and text can be read, and this is {content_type[:60]}.")
            return Page(str(url), content_type, await _body(reply))


async def _body(reply: httpx.Response) -> bytes:
    # Raw bytes, since httpx would decompress without a limit.
    body = bytearray()
    async for chunk in reply.aiter_raw():
        body += chunk[: MAX_BYTES - len(body)]
        if len(body) == MAX_BYTES:
            break
    if reply.headers.get("Content-Encoding", "").lower() not in ("gzip", "deflate", "br", "zstd"):
        return bytes(body)
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BYTES)
    except zlib.error:
        raise ToolError("The page is compressed in a way that cannot be read.") from None
