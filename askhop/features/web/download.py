"""Downloads a page from an address that nobody vouches for."""

import asyncio
import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from askhop.core.tool import ToolError
from askhop.features.web.address_guard import Resolver, resolve_permitted_addresses, system_resolver
from askhop.features.web.proxy_transport import ProxyTransport
from askhop.features.web.service_requests import check_status, explain_network_errors

MAX_REDIRECTS = 5
# What lies beyond these, before or after decompression, is left unread.
TEXT_MEGABYTES = 3
FILE_MEGABYTES = 20

_TEXT_TYPE = re.compile(r"text/|application/([\w.-]+\+)?(xml|json|javascript|yaml)\b")
_CSV_TYPE = re.compile(r"(text|application)/(x-)?(csv|(comma|tab)-separated-values)\b")
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass(frozen=True)
class DownloadedPage:
    url: str
    """After redirects."""
    content_type: str
    body: bytes
    truncated: bool

    @property
    def is_pdf(self) -> bool:
        return self.body.startswith(b"%PDF-") or self.content_type.startswith("application/pdf")

    @property
    def is_text(self) -> bool:
        return _is_text(self.url, self.content_type) and not self.is_pdf

    @property
    def is_csv(self) -> bool:
        return _is_csv(self.url, self.content_type)


@dataclass(frozen=True)
class Downloader:
    user_agent: str
    resolve: Resolver = system_resolver
    transport: httpx.AsyncBaseTransport | None = None
    allowed_hosts: Collection[str] = ()
    """Private hosts that may be opened, in lower case, each with or without a port."""

    async def get(self, address: str) -> DownloadedPage:
        with explain_network_errors("The site"):
            url = httpx.URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                reply = await self._visit(url)
                if isinstance(reply, DownloadedPage):
                    return reply
                url = reply
        raise ToolError("The page redirects too many times.")

    async def _visit(self, url: httpx.URL) -> DownloadedPage | httpx.URL:
        *first, last = (await resolve_permitted_addresses(url, self.resolve, self.allowed_hosts))[:3]
        for address in first:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._request(url, address)
        return await self._request(url, last)

    async def _request(self, url: httpx.URL, address: str) -> DownloadedPage | httpx.URL:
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
            httpx.AsyncClient(
                transport=self.transport or ProxyTransport(), timeout=httpx.Timeout(None, connect=5)
            ) as client,
            client.stream("GET", url.copy_with(host=address), headers=headers, extensions=extensions) as reply,
        ):
            if reply.has_redirect_location:
                return url.join(reply.headers["Location"])
            check_status("The site", reply, {403: "refuses automatic readers", 404: "has no such page"})
            content_type = reply.headers.get("Content-Type", "text/html").lower()
            if content_type.startswith(("image/", "audio/", "video/")):
                raise ToolError(f"Only web pages, text and documents can be read, and this is {content_type[:60]}.")
            limit = (TEXT_MEGABYTES if _is_text(str(url), content_type) else FILE_MEGABYTES) * 2**20
            return DownloadedPage(str(url), content_type, *await _read_body(reply, limit))


def _is_text(url: str, content_type: str) -> bool:
    """A CSV file does not count, since a sum over its first megabytes would be wrong."""
    return bool(_TEXT_TYPE.match(content_type)) and not _is_csv(url, content_type)


def _is_csv(url: str, content_type: str) -> bool:
    is_named = httpx.URL(url).path.lower().endswith((".csv", ".tsv")) and content_type.startswith("text/plain")
    return is_named or bool(_CSV_TYPE.match(content_type))


async def _read_body(reply: httpx.Response, limit: int) -> tuple[bytes, bool]:
    """At most `limit` bytes, and whether there were more."""
    # Raw bytes, since httpx would decompress without a limit.
    raw = bytearray()
    async for chunk in reply.aiter_raw():
        raw += chunk
        if len(raw) > limit:
            break
    body = bytes(raw)
    if reply.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate", "br", "zstd"):
        try:
            body = await asyncio.to_thread(zlib.decompressobj(zlib.MAX_WBITS | 32).decompress, body, limit + 1)
        except zlib.error:
            raise ToolError("The page is compressed in a way that cannot be read.") from None
    if max(len(raw), len(body)) <= limit:
        return body, False
    # Half a character at the end would make UTF-8 pass for another encoding.
    return body[:limit].rstrip(_CONTINUATION_BYTES)[:-1], True
