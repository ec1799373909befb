"""Where export goes, from the standard variables and the user's settings. It is never a default address."""

import math
import os
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import urlsplit

from driftctl.config.settings import Settings
from driftctl.system.errors import DriftError

_PREFIX = "OTEL_EXPORTER_OTLP_"
_USUAL, _USUAL_TIMEOUT = "http://localhost:4318", 10.0
_MILLISECONDS_FROM = 100
"""The specification counts a timeout in milliseconds, and Python's SDK in seconds. People have set it for either."""


class Signal(StrEnum):
    TRACES = "traces"
    METRICS = "metrics"


class Route(NamedTuple):
    url: str
    timeout: float

    @property
    def shown(self) -> str:
        """Without the parts that may hold a key."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def routes(settings: Settings) -> dict[Signal, Route]:
    """At least one. If the variables name another receiver than the setting does, they are taken out of this process's
    environment: they are then some other program's, and its keys must not come here."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        raise DriftError("Nothing is exported while OTEL_SDK_DISABLED is true. Unset it.")
    if own := settings.export_endpoint.rstrip("/"):
        urls = {_url(it, own) for it in Signal}
        if urls != {f"{own}/v1/{it}" for it in Signal}:
            for name in [it for it in os.environ if it.startswith("OTEL_")]:
                del os.environ[name]
    if not (wanted := [it for it in Signal if _is_wanted(it)]):
        raise DriftError("Nothing is exported while OTEL_TRACES_EXPORTER and OTEL_METRICS_EXPORTER leave out otlp.")
    if not (found := {it: _route(it, url) for it in wanted if (url := _url(it, own))}):
        raise DriftError(
            f"Export is off, because no receiver is set.\nSet {_PREFIX}ENDPOINT to its address, such as {_USUAL}, "
            "or run `driftctl config set export.endpoint URL`."
        )
    return found


def wants_deltas() -> bool:
    return _variable(Signal.METRICS, "TEMPORALITY_PREFERENCE")[1].lower() in ("delta", "lowmemory")


def _is_wanted(signal: Signal) -> bool:
    names = os.environ.get(f"OTEL_{signal.upper()}_EXPORTER", "").strip() or "otlp"
    return "otlp" in names.lower().replace(",", " ").split()


def _url(signal: Signal, fallback: str) -> str:
    name, value = _variable(signal, "ENDPOINT")
    if value and name != f"{_PREFIX}ENDPOINT":
        return value
    return f"{base}/v1/{signal}" if (base := value.rstrip("/") or fallback) else ""


def _route(signal: Signal, url: str) -> Route:
    name, protocol = _variable(signal, "PROTOCOL")
    if protocol.lower() not in ("", "http/protobuf"):
        raise DriftError(
            f"{name} is {protocol}, and driftctl speaks only http/protobuf.\n"
            "Set it to that, and the endpoint to the receiver's HTTP port, which is usually 4318."
        )
    if not _is_http(url):
        raise DriftError(f"{_variable(signal, 'ENDPOINT')[0]} must be an http or https URL, such as {_USUAL}.")
    name, compression = _variable(signal, "COMPRESSION")
    if compression.lower() not in ("", "none", "gzip", "deflate"):
        raise DriftError(f"{name} must be gzip, deflate or none, not {compression!r}.")
    return Route(url, _timeout(signal))


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _timeout(signal: Signal) -> float:
    name, text = _variable(signal, "TIMEOUT")
    try:
        amount = float(text or 0)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < 1e9:
        raise DriftError(f"{name} must be a number of milliseconds, such as 10000, not {text!r}.")
    return amount / 1000 if amount >= _MILLISECONDS_FROM else amount or _USUAL_TIMEOUT


def _variable(signal: Signal, option: str) -> tuple[str, str]:
    """The name and value of the one that counts."""
    own = f"{_PREFIX}{signal.upper()}_{option}"
    name = own if os.environ.get(own, "").strip() else f"{_PREFIX}{option}"
    return name, os.environ.get(name, "").strip()
