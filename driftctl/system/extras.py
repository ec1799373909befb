"""Checking that an optional dependency is installed."""

from contextlib import suppress
from importlib.util import find_spec

from driftctl.system.errors import DriftError


def require(extra: str, module: str, purpose: str) -> None:
    """Raise an error that names the extra if its module is missing. `purpose` is a subject, such as "The proxy"."""
    with suppress(ImportError):
        if find_spec(module):
            return
    raise DriftError(
        f"{purpose} needs the `{extra}` extra, which is not installed.\n"
        f"Install driftctl again with it: in a copy of its source, `pip install '.[{extra}]'`."
    )
