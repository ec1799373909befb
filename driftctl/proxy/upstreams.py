"""Choosing the upstreams. Only the user's settings and `--upstream` name them; a request selects one of the two."""

import ipaddress
import urllib.request
from typing import NamedTuple
from urllib.parse import urlsplit

from driftctl.config.settings import Settings
from driftctl.config.value_types import ValueType, parse_value
from driftctl.system.errors import UsageError


class Upstream(NamedTuple):
    base: str
    http_proxy: str | None

    def url_for(self, target: str) -> str:
        """Return the URL for a request target. Clients differ on whether a base URL has `/v1`, so both parts may."""
        is_doubled = self.base.endswith("/v1") and target.startswith("/v1/")
        return self.base + (target.removeprefix("/v1") if is_doubled else target)


class Upstreams(NamedTuple):
    anthropic: Upstream | None
    openai: Upstream | None


def upstreams_from(settings: Settings, option: str | None) -> Upstreams:
    try:
        override = None if option is None else parse_value(ValueType.URL, option or "none")
    except ValueError:
        raise UsageError(f"--upstream must be {ValueType.URL.value}, such as https://api.anthropic.com.") from None
    per_vendor = (settings.proxy_anthropic_upstream, settings.proxy_openai_upstream)
    bases = [override or it or settings.proxy_upstream for it in per_vendor]
    if not any(bases):
        raise UsageError(
            "The proxy has nowhere to forward to.\n"
            "Give --upstream URL, or set one with `driftctl config set proxy.upstream URL`."
        )
    return Upstreams(*(Upstream(it, _http_proxy_for(it)) if it else None for it in bases))


def refuse_own_port(upstreams: Upstreams, port: int) -> None:
    for upstream in filter(None, upstreams):
        parts = urlsplit(upstream.base)
        if parts.port == port and parts.hostname in ("127.0.0.1", "localhost"):
            raise UsageError(f"The upstream {upstream.base} is the proxy itself. Name the model's service instead.")


def _http_proxy_for(base: str) -> str | None:
    """Return the user's HTTP proxy for a URL. aiohttp could find it, but would also add passwords from .netrc."""
    parts = urlsplit(base)
    if _is_loopback(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc):
        return None
    http_proxy = urllib.request.getproxies().get(parts.scheme)
    return http_proxy and (http_proxy if "://" in http_proxy else f"http://{http_proxy}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
