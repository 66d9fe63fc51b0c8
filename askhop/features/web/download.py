"""This module downloads a page from an address that nobody vouches for.

A model may send us only to public addresses, and to the hosts that the operator lists.
"""

import asyncio
import re
import socket
import zlib
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpx

from askhop.core.tool import ToolError
from askhop.features.web.service_requests import ProxyTransport, check_status, explain_network_errors
from askhop.runtime.background import run_in_own_thread

Resolver = Callable[[str], Awaitable[list[str]]]

_NAT64 = ip_network("64:ff9b::/96")
_IPV6_UNICAST = ip_network("2000::/3")
# These are not public, though some versions of Python say so: protocol assignments, 6to4 relays and Azure's host agent.
_RESERVED = [ip_network(network) for network in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32")]
# Resolvers read hosts such as 2130706433 and 0x7f.1 as addresses, each in its own way.
_NUMERIC = re.compile(r"(^|\.)(\d+|0x[\da-f]*)\.?$", re.I)

MAX_REDIRECTS = 5
# What lies beyond these, before or after decompression, is left unread.
TEXT_MEGABYTES = 3
FILE_MEGABYTES = 20

_TEXT_TYPE = re.compile(r"text/|application/([\w.-]+\+)?(xml|json|javascript|yaml)\b")
_CSV_TYPE = re.compile(r"(text|application)/(x-)?(csv|(comma|tab)-separated-values)\b")
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


async def system_resolver(host: str) -> list[str]:
    found = await run_in_own_thread(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    return [str(address[0]) for *_, address in found]


async def resolve_permitted_addresses(url: httpx.URL, resolve: Resolver, allowed_hosts: Collection[str]) -> list[str]:
    """Return where to connect for a URL, IPv4 first. Raise ToolError unless its host is allowed, or wholly public."""
    host = url.raw_host.decode("ascii")
    refusal = ToolError("Only public http and https addresses, with no password in them, can be read.", cause="private")
    if url.scheme not in ("http", "https") or not host or url.userinfo or not 0 <= (url.port or 0) < 2**16:
        raise refusal
    names = [f"[{host.lower()}]"] if ":" in host else [host, url.host]
    port = {"http": 80, "https": 443}[url.scheme] if url.port is None else url.port
    if any(name in allowed_hosts or f"{name}:{port}" in allowed_hosts for name in names):
        return [host]  # It goes by name, so that NO_PROXY can exempt it.
    try:
        addresses = [ip_address(host)]
    except ValueError:
        if _NUMERIC.search(host) or not re.fullmatch(r"[\w.-]+", host):
            raise refusal from None
        try:
            addresses = [ip_address(address) for address in await resolve(host)]
        except (OSError, UnicodeError):
            raise ToolError(f"Cannot find the site {host}.", cause="unreachable") from None
    if not addresses or not all(map(_is_public, addresses)):
        raise ToolError(
            "Only public addresses can be read, and hosts that the operator lists in tools.allowed_hosts.",
            cause="private",
        )
    return [str(address) for address in sorted(dict.fromkeys(addresses), key=lambda a: a.version)]


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in n for n in _RESERVED)
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if inner := address.ipv4_mapped or address.sixtofour:
        return _is_public(inner)
    return address in _IPV6_UNICAST and address.is_global and not address.scope_id


@dataclass(frozen=True)
class DownloadedPage:
    url: str
    """This is the address after any redirects."""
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
    """A Downloader fetches pages, and checks the address of each request and each redirect."""

    user_agent: str
    resolve: Resolver = system_resolver
    transport: httpx.AsyncBaseTransport | None = None
    allowed_hosts: Collection[str] = ()
    """These private hosts may be opened. Each is in lower case, with or without a port."""

    async def get(
        self, address: str, headers: Mapping[str, str] | None = None, body: bytes | None = None
    ) -> DownloadedPage:
        """Download a page. With a `body` the request is a POST. Neither it nor the `headers` follow a redirect."""
        with explain_network_errors("The site"):
            url = httpx.URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                reply = await self._visit(url, headers or {}, body)
                if isinstance(reply, DownloadedPage):
                    return reply
                url, headers, body = reply, None, None
        raise ToolError("The page redirects too many times.", cause="refused")

    async def _visit(
        self, url: httpx.URL, headers: Mapping[str, str], body: bytes | None
    ) -> DownloadedPage | httpx.URL:
        *first, last = (await resolve_permitted_addresses(url, self.resolve, self.allowed_hosts))[:3]
        for address in first:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._request(url, address, headers, body)
        return await self._request(url, last, headers, body)

    async def _request(
        self, url: httpx.URL, address: str, headers: Mapping[str, str], body: bytes | None
    ) -> DownloadedPage | httpx.URL:
        """Return the page, or where it redirects to. This connects to the checked address, whatever DNS says by now."""
        host = url.raw_host.decode("ascii")

        async def name_the_tunnel(event: str, arguments: dict[str, Any]) -> None:
            # Through an HTTP proxy, httpcore ignores sni_hostname and would expect the address's certificate.
            if event == "proxy.start_tls.started":
                arguments["server_hostname"] = host

        headers = {**headers, "Host": url.netloc.decode(), "User-Agent": self.user_agent, "Accept-Encoding": "gzip"}
        extensions = {"sni_hostname": host, "trace": name_the_tunnel}
        # Each request has its own client, since hosts that share an address must share no connection and no cookie.
        async with (
            httpx.AsyncClient(
                transport=self.transport or ProxyTransport(), timeout=httpx.Timeout(None, connect=5)
            ) as client,
            client.stream(
                "POST" if body else "GET",
                url.copy_with(host=address),
                content=body,
                headers=headers,
                extensions=extensions,
            ) as reply,
        ):
            if reply.has_redirect_location:
                return url.join(reply.headers["Location"])
            check_status("The site", reply, {403: "refuses automatic readers", 404: "has no such page"})
            content_type = reply.headers.get("Content-Type", "text/html").lower()
            if content_type.startswith(("image/", "audio/", "video/")):
                raise ToolError(
                    f"Only web pages, text and documents can be read, and this is {content_type[:60]}.",
                    cause="unreadable",
                )
            limit = (TEXT_MEGABYTES if _is_text(str(url), content_type) else FILE_MEGABYTES) * 2**20
            return DownloadedPage(str(url), content_type, *await _read_body(reply, limit))


def _is_text(url: str, content_type: str) -> bool:
    """Return whether the start of a download is worth reading alone. A sum over the start of a CSV file is not."""
    return bool(_TEXT_TYPE.match(content_type)) and not _is_csv(url, content_type)


def _is_csv(url: str, content_type: str) -> bool:
    is_named = httpx.URL(url).path.lower().endswith((".csv", ".tsv")) and content_type.startswith("text/plain")
    return is_named or bool(_CSV_TYPE.match(content_type))


async def _read_body(reply: httpx.Response, limit: int) -> tuple[bytes, bool]:
    """Return at most `limit` bytes, and whether there were more."""
    # We read raw bytes, since httpx would decompress without a limit.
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
            raise ToolError("The page is compressed in a way that cannot be read.", cause="unreadable") from None
    if max(len(raw), len(body)) <= limit:
        return body, False
    # Half a character at the end would make UTF-8 pass for another encoding.
    return body[:limit].rstrip(_CONTINUATION_BYTES)[:-1], True
