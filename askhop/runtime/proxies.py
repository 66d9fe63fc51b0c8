"""Every client takes its proxy from the environment. This puts the variables in a form that all of them read."""

import os
import re
from urllib.parse import urlsplit
from urllib.request import getproxies, getproxies_environment

from askhop.locales.catalogue import Failure

_SCHEMES = ("http", "https", "socks5", "socks5h")
# A host or an IPv4 range, perhaps with a port, or a bare IPv6 address. httpx crashes on much else.
_EXCEPTION = re.compile(r"\*|(\w+://)?[\w.-]+(:\d+|/\d+)?|[\da-fA-F]*(:[\da-fA-F]*){2,7}")


def normalize_proxy_env() -> None:
    for name, value in os.environ.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy") and value:
            os.environ[name] = _address(name, value.strip())
    go_direct("localhost")


def go_direct(host: str) -> None:
    """Add a host, or a host and port, to NO_PROXY."""
    if not (proxies := getproxies()).keys() & {"http", "https", "all"}:
        return
    if not getproxies_environment():
        # The proxies are those of macOS or Windows, which Python drops as soon as any variable is set.
        os.environ.update({f"{scheme}_proxy": url for scheme, url in proxies.items()})
    entries = [re.sub(r"^\*(?=\.)|^\[|]$|/128$", "", entry) for entry in re.split(r"[,;\s]+", proxies.get("no", ""))]
    hosts = dict.fromkeys(filter(_EXCEPTION.fullmatch, [*entries, host]))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "*" if "*" in hosts else ",".join(hosts)


def _address(name: str, value: str) -> str:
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
