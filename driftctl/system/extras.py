"""The optional parts of an installation."""

from importlib.util import find_spec

from driftctl.system.errors import DriftError


def require(extra: str, module: str, purpose: str) -> None:
    """To be called before anything imports the module. `purpose` starts a sentence, as in "The proxy"."""
    try:
        if find_spec(module):
            return
    except ImportError:
        pass
    raise DriftError(
        f"{purpose} needs the `{extra}` extra, which is not installed.\n"
        f"Install driftctl again with it: in a copy of its source, `pip install '.[{extra}]'`."
    )
