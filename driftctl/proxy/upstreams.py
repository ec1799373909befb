"""Where requests go. Only the user's settings and `--upstream` decide: a request can only choose between the two."""

import ipaddress
import urllib.request
from typing import NamedTuple
from urllib.parse import urlsplit

from driftctl.config.settings import Settings
from driftctl.config.value_types import ValueType, parse_value
from driftctl.system.errors import UsageError


class Upstream(NamedTuple):
    base: str
    via: str | None
    """The user's own HTTP proxy."""

    def url_for(self, target: str) -> str:
        """Clients differ on whether `/v1` is part of a base URL, so it may be on both sides."""
        is_doubled = self.base.endswith("/v1") and target.startswith("/v1/")
        return self.base + (target.removeprefix("/v1") if is_doubled else target)


class Upstreams(NamedTuple):
    anthropic: Upstream | None
    openai: Upstream | None


def upstreams_from(settings: Settings, option: str | None) -> Upstreams:
    try:
        named = None if option is None else parse_value(ValueType.URL, option or "none")
    except ValueError:
        raise UsageError(f"--upstream must be {ValueType.URL.value}, such as https://api.anthropic.com.") from None
    own = (settings.proxy_anthropic_upstream, settings.proxy_openai_upstream)
    bases = [named or it or settings.proxy_upstream for it in own]
    if not any(bases):
        raise UsageError(
            "The proxy has nowhere to forward to.\n"
            "Give --upstream URL, or set one with `driftctl config set proxy.upstream URL`."
        )
    return Upstreams(*(Upstream(it, _via(it)) if it else None for it in bases))


def refuse_own_port(upstreams: Upstreams, port: int) -> None:
    for upstream in filter(None, upstreams):
        parts = urlsplit(upstream.base)
        if parts.port == port and parts.hostname in ("127.0.0.1", "localhost"):
            raise UsageError(f"The upstream {upstream.base} is the proxy itself. Name the model's service instead.")


def _via(base: str) -> str | None:
    """aiohttp could read HTTPS_PROXY itself, but would then also add passwords from .netrc."""
    parts = urlsplit(base)
    if _is_loopback(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc):
        return None
    via = urllib.request.getproxies().get(parts.scheme)
    return via and (via if "://" in via else f"http://{via}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
