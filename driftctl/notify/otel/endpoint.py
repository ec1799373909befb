"""The export endpoints, from the standard OTEL_* variables and the user's settings. There is no default address."""

import math
import os
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import urlsplit

from driftctl.config.settings import Settings
from driftctl.system.errors import DriftError

_PREFIX = "OTEL_EXPORTER_OTLP_"
_SAMPLE_URL, _DEFAULT_TIMEOUT = "http://localhost:4318", 10.0
_MIN_MILLISECONDS = 100
"""The specification counts a timeout in milliseconds, and Python's SDK in seconds. People have set it for either."""


class Signal(StrEnum):
    TRACES = "traces"
    METRICS = "metrics"

    @property
    def noun(self) -> str:
        return "span" if self is Signal.TRACES else "counter"


class Route(NamedTuple):
    url: str
    timeout: float

    @property
    def display_url(self) -> str:
        """Return the URL without the parts that may hold a secret."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def routes(settings: Settings) -> dict[Signal, Route]:
    """Return the route of each enabled signal. Raise DriftError if there is none."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        raise DriftError("Nothing is exported while OTEL_SDK_DISABLED is true. Unset it.")
    configured = settings.export_endpoint.rstrip("/")
    if configured and {_url(it, configured) for it in Signal} != {f"{configured}/v1/{it}" for it in Signal}:
        # The variables name another receiver, so they belong to another program, whose keys must not be sent here.
        for name in [it for it in os.environ if it.startswith("OTEL_")]:
            del os.environ[name]
    if not (enabled := [it for it in Signal if _is_enabled(it)]):
        raise DriftError("Nothing is exported while OTEL_TRACES_EXPORTER and OTEL_METRICS_EXPORTER leave out otlp.")
    if not (found := {it: _route(it, url) for it in enabled if (url := _url(it, configured))}):
        raise DriftError(
            f"Export is off, because no receiver is set.\nSet {_PREFIX}ENDPOINT to its address, such as {_SAMPLE_URL}, "
            "or run `driftctl config set export.endpoint URL`."
        )
    return found


def wants_deltas() -> bool:
    return _variable(Signal.METRICS, "TEMPORALITY_PREFERENCE")[1].lower() in ("delta", "lowmemory")


def _is_enabled(signal: Signal) -> bool:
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
        raise DriftError(f"{_variable(signal, 'ENDPOINT')[0]} must be an http or https URL, such as {_SAMPLE_URL}.")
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
    return amount / 1000 if amount >= _MIN_MILLISECONDS else amount or _DEFAULT_TIMEOUT


def _variable(signal: Signal, option: str) -> tuple[str, str]:
    """Return the name and value of an option's variable. The signal's own variable overrides the general one."""
    specific = f"{_PREFIX}{signal.upper()}_{option}"
    name = specific if os.environ.get(specific, "").strip() else f"{_PREFIX}{option}"
    return name, os.environ.get(name, "").strip()
