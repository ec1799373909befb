"""Snapshots of a coding agent's work: see where it drifted, and get any file or function back.

`Project` records and restores a folder. `brake` limits the runs of an agent that is written in Python.
"""

# Every hook imports this file, so it imports nothing until a name is asked for.
__version__ = "0.2.0"

_EXPORTS = {
    "api.brakes": ("Brake", "brake"),
    "api.tasks": ("Stopped", "Task"),
    "api.project": ("Project",),
    "api.results": (
        "BlamedLine",
        "BrokenImport",
        "Calibration",
        "Call",
        "Change",
        "Check",
        "Finding",
        "Match",
        "Prompt",
        "Restoration",
        "Snapshot",
        "Tree",
        "TreeStep",
    ),
    "system.errors": ("DriftError", "UsageError"),
}
__all__ = [
    "BlamedLine",
    "Brake",
    "BrokenImport",
    "Calibration",
    "Call",
    "Change",
    "Check",
    "DriftError",
    "Finding",
    "Match",
    "Project",
    "Prompt",
    "Restoration",
    "Snapshot",
    "Stopped",
    "Task",
    "Tree",
    "TreeStep",
    "UsageError",
    "brake",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from driftctl.api.brakes import Brake, brake
    from driftctl.api.project import Project
    from driftctl.api.results import (
        BlamedLine,
        BrokenImport,
        Calibration,
        Call,
        Change,
        Check,
        Finding,
        Match,
        Prompt,
        Restoration,
        Snapshot,
        Tree,
        TreeStep,
    )
    from driftctl.api.tasks import Stopped, Task
    from driftctl.system.errors import DriftError, UsageError
else:

    def __getattr__(name):
        for module, names in _EXPORTS.items():
            if name in names:
                globals()[name] = value = getattr(__import__(f"{__name__}.{module}", fromlist=[name]), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
