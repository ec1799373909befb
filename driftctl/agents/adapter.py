"""What driftctl needs for one agent client: a module in this package, named after its entry in `CLIENTS`."""

from enum import StrEnum
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from driftctl.model.agent_events import Event, Verdict
from driftctl.text.json_fields import Record


class Scope(StrEnum):
    """How hooks were installed. All but local ones pass it to `agent-event` as --scope."""

    LOCAL = "local"
    GLOBAL = "global"
    PLUGIN = "plugin"


class HookSetup(NamedTuple):
    """Where a client looks for hooks, which ones driftctl needs, and what the user must still do."""

    name: str
    title: str
    program: str
    file: str
    """Where the hooks are installed, relative to the project's root."""
    user_dir: tuple[str, str, str]
    """The environment variable that moves the user's settings, a path to append to it, and the default under HOME."""
    user_file: str
    """Where global hooks are installed, relative to `user_dir`."""
    shared_files: tuple[str, ...]
    """The files, beside `user_file` or `file`, whose hooks the client runs as well."""
    trust_hint: str
    """What the user must do before the client runs the hooks."""
    global_hint: str = ""
    """The same for global hooks, if starting the client again is not enough."""
    events: tuple[str, ...] = ()
    """Empty for a client that loads an extension."""
    optional_events: tuple[str, ...] = ()
    """Those of `events` that an earlier release did not install. The hooks work without them."""
    slash_command_file: str = ""
    """Relative to the folder of the hooks' file."""
    status_command: str = "/driftctl status"
    """What the user types in the chat to see the guard's status. Empty if a hook cannot answer a prompt."""
    is_flat: bool = False
    """Whether an event lists its hooks directly, not in groups, in a file that has a `version`."""
    label_key: str = ""
    """The key that gives a hook a name, which the client shows in place of the whole command."""
    timeout_key: str = "timeout"
    timeout_units_per_second: int = 1
    allows_comments: bool = False
    rejects_byte_order_mark: bool = False
    repository_wide: bool = False
    """Whether it reads each folder's hooks from the repository's top down, and those of the main worktree only."""
    off_switch: tuple[tuple[str, ...], bool] | None = None
    """The setting, and its value, with which no hook runs."""


class Adapter(Protocol):
    SETUP: HookSetup

    def read(self, payload: Record) -> Event | None:
        """Convert a hook's payload to an event. Return None if the guard does not need it."""

    def reply(self, payload: Record, verdict: Verdict) -> Record: ...


def load_adapter(client: str) -> Adapter:
    return cast(Adapter, import_module(f"driftctl.agents.{client.replace('-', '_')}"))
