"""Following an agent into the linked worktrees of its project's repository, each of which is a project of its own.

The origin is the project in which the conversation began. Its store notes where each of the conversation's agents is.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from driftctl.config.files import load_config
from driftctl.guard.brake.target import BrakeTarget, create_store
from driftctl.guard.dispatch import guard
from driftctl.model.agent_events import Agent, Event, EventType
from driftctl.storage import guard_state
from driftctl.storage.layout import default_store_dir
from driftctl.storage.location import Location, is_too_wide, locate
from driftctl.system.atomic_write import write_atomic
from driftctl.toolcalls.effects import effects_of
from driftctl.toolcalls.excerpts import digest
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.tool_input import command_of
from driftctl.worktree.git.layout import common_dir_of, git_dir_of, read_or_empty

_ENDINGS = (EventType.INTERRUPTED, EventType.SESSION_END)
_STAYING = (EventType.AFTER_CALLS, EventType.SUBAGENT_STOP, EventType.COMMAND, *_ENDINGS)
"""These events end what began earlier, so they belong where the agent was."""


class _Checkout(NamedTuple):
    top: Path
    repository: Path
    """The git directory that all of a repository's worktrees share."""
    is_linked: bool


def follow_agent(start: Location, event: Event) -> Location:
    """Return the project that an event belongs to. If the agent was in another one, move its run there first."""
    origin, agent = _origin(start), event.agent
    current = (own := last_seen(origin, agent)) or last_seen(origin, agent.parent)
    target = current if current and current.root.is_dir() else start
    if event.type not in _STAYING or not own:
        target = _named_project(origin, event) or target
    if guard_state.is_paused(origin):
        return target if event.type is EventType.COMMAND else origin
    if event.type in _ENDINGS and not agent.subagent:
        _end_elsewhere(origin, target, event)
    elif target != (current or origin):
        from driftctl.guard.handover import hand_over

        for location in (origin, target):
            create_store(BrakeTarget(location), load_config(location.root).settings)
        (file := _agent_file(origin, agent)).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(file, bytes(target.root), durable=False)
        hand_over(current or origin, target, origin, event)
    return target


def _origin(start: Location) -> Location:
    """A session that starts in a new worktree, as with `claude --worktree`, counts as coming from the main one."""
    if (store := guard_state.origin_store(start.store)) and (named := locate(named_store=store)).root.is_dir():
        return usual if (usual := locate(named.root)).store == store else named
    checkout = _checkout(start.root)
    if not checkout or not checkout.is_linked or start.store_named or start.has_store:
        return start
    main = checkout.repository.parent / start.root.relative_to(checkout.top)
    is_main = checkout.repository.name == ".git" and main.is_dir()
    return found if is_main and (found := locate(main)).has_store else start


def _named_project(origin: Location, event: Event) -> Location | None:
    """Return the origin, or its counterpart in a linked worktree, if the event names a path in one of them."""
    if not (own := _checkout(origin.root)):
        return None
    for path in _paths(event):
        for checkout in _checkouts(Path(os.path.realpath(os.path.join(event.folder, os.path.expanduser(path))))):
            root = checkout.top / origin.root.relative_to(own.top)
            if checkout == own:
                return origin
            if checkout.repository == own.repository and checkout.is_linked and root.is_dir():
                return None if is_too_wide(root) else locate(root)
    return None


def _paths(event: Event) -> list[str]:
    """Return the paths that show where the agent is about to work, most telling first."""
    paths: list[str] = []
    if event.type is EventType.BEFORE_CALL and not is_read_only(call := event.calls[0]):
        stages = parse(command_of(call.tool, call.input) or "").stages
        folder = stages[0].words[-1] if stages and stages[0].words[0] == "cd" else "."
        paths = [os.path.join(folder, it) for it in (*effects_of(call.tool, call.input).written, ".")]
    return [it for it in (*paths, event.folder) if it and "\0" not in it and (event.folder or os.path.isabs(it))]


def _checkout(path: Path) -> _Checkout | None:
    return next(_checkouts(path), None)


def _checkouts(path: Path) -> Iterator[_Checkout]:
    """Yield the work trees that hold a path, innermost first. Starting git for this would slow every hook."""
    for top in (path, *path.parents):
        if os.path.exists(top / ".git"):
            common = common_dir_of(top)
            yield _Checkout(top, common, is_linked=common != git_dir_of(top).resolve())


def _read_path(file: Path) -> str:
    return os.fsdecode(read_or_empty(file))


def _agent_file(origin: Location, agent: Agent) -> Path:
    return origin.store / guard_state.AGENTS / digest(agent.task) / digest(agent.subagent)


def last_seen(origin: Location, agent: Agent) -> Location | None:
    return _project_at(origin, root) if (root := _read_path(_agent_file(origin, agent))) else None


def _project_at(origin: Location, root: str) -> Location:
    """The worktree may have been removed since. Its store is still there."""
    return origin if Path(root) == origin.root else Location(Path(root), default_store_dir(Path(root)), False)


def _end_elsewhere(origin: Location, target: Location, event: Event) -> None:
    """Pass an ending to the other projects in which the conversation's subagents may still be working."""
    files = _agent_file(origin, event.agent).parent.glob("*")
    for location in {origin, *(_project_at(origin, root) for root in map(_read_path, files) if root)} - {target}:
        if location.root.is_dir():
            guard(location, event._replace(transcript=""))
