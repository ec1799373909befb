"""Writing files whose content was worked out from today's, as `undo` and `restore --function` do."""

from collections.abc import Mapping

from driftctl.changes.renames import pair_renames
from driftctl.model.errors import DriftError
from driftctl.model.steps import Change, Entry, State, differences
from driftctl.workflows.project import Project
from driftctl.workflows.restore import Restoration, write_back
from driftctl.workflows.scanning import scan_project


def present_files(project: Project) -> tuple[State, list[Change]]:
    """The files on disk, and how they differ from the last step. The lock must be held."""
    recorded, scan = scan_project(project)
    return scan.state, pair_renames(differences(recorded.files, scan.state.files), project.shadow)


def write_edits(
    project: Project, source: int, present: State, model: State, wanted: Mapping[str, Entry | None], *, dry_run: bool
) -> Restoration:
    def if_unchanged(backup: State) -> Mapping[str, Entry | None]:
        for path in wanted:
            if backup.files.get(path) != present.files.get(path):
                raise DriftError(f"{path} is being changed by something else.\nNothing was changed. Try again.")
        return wanted

    return write_back(project, source, model, if_unchanged, present=present, dry_run=dry_run, by_name=set(wanted))
