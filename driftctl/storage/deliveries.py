"""Picks one hook to handle an event that a client delivers to several: local, global and plugin hooks all run.

The first to arrive handles it. No hook can simply defer to another that is installed, because the client may skip that
one, for example in a folder that it does not trust. Deliveries are counted for each source, so an event that really
happens twice is handled twice.
"""

from contextlib import suppress

from driftctl.storage import layout
from driftctl.system.errors import Busy

_FILE = "hook-deliveries"
"""One line for each recent event: its key, and the source of each delivery. It is outside the stores, since the first
event of a project comes before its store."""
_MAX_EVENTS = 256
_LOCK_TIMEOUT = 0.5


def claim(key: str, source: str) -> bool:
    """Return whether no other source has delivered this event. If that cannot be told, it is handled."""
    home = layout.stores_home()
    try:
        home.mkdir(parents=True, exist_ok=True)
        # Opening the file with "w" would make ext4 flush it.
        with layout.locked(home, _LOCK_TIMEOUT, _FILE), open(home / _FILE, "r+b") as file:
            lines, start = file.read().splitlines(), f"{key} ".encode()
            earlier = [word for line in lines if line.startswith(start) for word in line.split()[1:]]
            others = [line for line in lines[-_MAX_EVENTS:] if not line.startswith(start)]
            file.seek(0)
            file.write(b"\n".join([*others, start + b" ".join([*earlier, source.encode()])]))
            file.truncate()
    except (OSError, Busy):
        return True
    return all(earlier.count(it) <= earlier.count(source.encode()) for it in set(earlier))


def forget() -> None:
    with suppress(OSError):
        (layout.stores_home() / _FILE).unlink()
