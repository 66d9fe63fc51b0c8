"""Decides which addresses a model may send us to: public ones, and those that the operator lists."""

import re
import socket
from collections.abc import Awaitable, Callable, Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from askhop.core.tool import ToolError
from askhop.runtime.threads import run_in_own_thread

Resolver = Callable[[str], Awaitable[list[str]]]

_NAT64 = ip_network("64:ff9b::/96")
_IPV6_UNICAST = ip_network("2000::/3")
# Not public, though some versions of Python say so: protocol assignments, 6to4 relays and Azure's host agent.
_RESERVED = [ip_network(network) for network in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32")]
# Such as 2130706433 and 0x7f.1, which resolvers read as addresses, each in its own way.
_NUMERIC = re.compile(r"(^|\.)(\d+|0x[\da-f]*)\.?$", re.I)


async def system_resolver(host: str) -> list[str]:
    found = await run_in_own_thread(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    return [str(address[0]) for *_, address in found]


async def resolve_permitted_addresses(url: httpx.URL, resolve: Resolver, allowed_hosts: Collection[str]) -> list[str]:
    """Where to connect for a URL, IPv4 first. Raises ToolError unless its host is allowed, or wholly public."""
    host = url.raw_host.decode("ascii")
    refusal = ToolError("Only public http and https addresses, with no password in them, can be read.")
    if url.scheme not in ("http", "https") or not host or url.userinfo or not 0 <= (url.port or 0) < 2**16:
        raise refusal
    names = [f"[{host.lower()}]"] if ":" in host else [host, url.host]
    port = {"http": 80, "https": 443}[url.scheme] if url.port is None else url.port
    if any(name in allowed_hosts or f"{name}:{port}" in allowed_hosts for name in names):
        return [host]  # By name, so that NO_PROXY can exempt it.
    try:
        addresses = [ip_address(host)]
    except ValueError:
        if _NUMERIC.search(host) or not re.fullmatch(r"[\w.-]+", host):
            raise refusal from None
        try:
            addresses = [ip_address(address) for address in await resolve(host)]
        except (OSError, UnicodeError):
            raise ToolError(f"Cannot find the site {host}.") from None
    if not addresses or not all(map(_is_public, addresses)):
        raise ToolError("Only public addresses can be read, and hosts that the operator lists in tools.allowed_hosts.")
    return [str(address) for address in sorted(dict.fromkeys(addresses), key=lambda a: a.version)]


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in n for n in _RESERVED)
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if inner := address.ipv4_mapped or address.sixtofour:
        return _is_public(inner)
    return address in _IPV6_UNICAST and address.is_global and not address.scope_id
