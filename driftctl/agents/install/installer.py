"""Installs and uninstalls an agent client's hooks in one project."""

from dataclasses import replace

from driftctl.agents.adapter import Scope
from driftctl.agents.install.clients import SETUPS, Target
from driftctl.agents.install.hook_files import HookFiles
from driftctl.agents.install.hook_status import AgentHooks, duplicate_hook_file, status
from driftctl.config.settings import Settings
from driftctl.storage.location import Location, refuse_wide_root
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter


def install(location: Location, agent: str, settings: Settings, reporter: Reporter) -> AgentHooks:
    from driftctl.record.setup_step import write_and_record

    refuse_wide_root(location.root)
    target, files = _open(location, agent, reporter)
    if other := duplicate_hook_file(target):
        raise DriftError(
            f"{other} runs driftctl already, and with hooks in two files {target.setup.title} would report every call "
            "twice.\nTake driftctl out of that file, and try again."
        )
    text = files.new_text(location.store_option)
    baseline = write_and_record(location, settings, reporter, files.paths, lambda: files.write(text), files.roll_back)
    if not files.paths[0].is_relative_to(location.root):
        reporter.warn(f"{target.file} links to a file outside the project, so the hooks are in {files.paths[0]}.")
    files.warn_if_committed()
    return replace(status(target), changed=files.were_written, baseline=baseline)


def uninstall(location: Location, agent: str, reporter: Reporter) -> AgentHooks:
    from driftctl.record.setup_step import write_even_if_unrecorded

    target, files = _open(location, agent, reporter)
    if changed := files.exist:
        write_even_if_unrecorded(location, reporter, files.paths, files.remove)
    return replace(status(target), changed=changed)


def _open(location: Location, agent: str, reporter: Reporter) -> tuple[Target, HookFiles]:
    target = Target(SETUPS[agent], Scope.LOCAL, location.root)
    return target, HookFiles(target, location.root, location.store / f"hooks-{agent}.json", reporter)
