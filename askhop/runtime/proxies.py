"""This module reads the proxies that askhop's environment names, which need not be those of `os.environ`."""

import re
from urllib.parse import urlsplit
from urllib.request import getproxies

from askhop.core.translator import Failure
from askhop.settings import get_environment

_SCHEMES = ("http", "https", "socks5", "socks5h")
# This matches a host or an IPv4 range, perhaps with a port, or a bare IPv6 address. httpx crashes on much else.
_EXCEPTION = re.compile(r"\*|(\w+://)?[\w.-]+(:\d+|/\d+)?|[\da-fA-F]*(:[\da-fA-F]*){2,7}")


def normalize_proxy_env() -> None:
    """Rewrite the proxy variables in a form that every client reads, or raise a Failure for a bad one."""
    environment = get_environment()
    for name, value in environment.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy") and value:
            environment[name] = _normalize_address(name, value.strip())
    bypass_proxy("localhost")


def bypass_proxy(host: str) -> None:
    """Add a host, or a host and port, to NO_PROXY."""
    environment, proxies = get_environment(), _read_proxies()
    if not proxies.keys() & {"http", "https", "all"}:
        return
    if not _read_variables():
        # The proxies are those of macOS or Windows, which Python drops as soon as any variable is set.
        environment.update({f"{scheme}_proxy": url for scheme, url in proxies.items()})
    entries = [re.sub(r"^\*(?=\.)|^\[|]$|/128$", "", entry) for entry in re.split(r"[,;\s]+", proxies.get("no", ""))]
    hosts = dict.fromkeys(filter(_EXCEPTION.fullmatch, [*entries, host]))
    environment["no_proxy"] = environment["NO_PROXY"] = "*" if "*" in hosts else ",".join(hosts)


def find_proxy(url: str) -> str | None:
    """Return the proxy for an address, or None to go direct. Left to itself, a client would ask `os.environ`."""
    parts, proxies = urlsplit(url), _read_proxies()
    hosts = f".{parts.hostname}", f".{parts.netloc.rpartition('@')[2].lower()}"
    for entry in filter(None, proxies.get("no", "").lower().split(",")):
        name = entry.strip().removeprefix(f"{parts.scheme}://").lstrip(".")
        if name == "*" or any(host.endswith(f".{name}") for host in hosts):
            return None
    return proxies.get(parts.scheme) or proxies.get("all")


def _read_proxies() -> dict[str, str]:
    return _read_variables() or getproxies()


def _read_variables() -> dict[str, str]:
    """Return the proxy variables by scheme. As everywhere, a name in lower case wins."""
    named = {name.lower(): value for name, value in sorted(get_environment().items())}
    return {scheme: value for scheme in ("http", "https", "all", "no") if (value := named.get(f"{scheme}_proxy"))}


def _normalize_address(name: str, value: str) -> str:
    scheme, _, rest = value.rpartition("://")
    # GNOME writes socks://, and means version 5.
    scheme = {"": "http", "socks": "socks5"}.get(scheme.lower(), scheme.lower())
    try:
        parts = urlsplit(address := f"{scheme}://{rest}")
        if scheme in _SCHEMES and parts.hostname and parts.port != 0:
            return address
    except ValueError:
        pass
    raise Failure("proxy", variable=name)
