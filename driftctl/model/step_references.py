"""How a finding refers to earlier steps or commits, and the commands that it suggests."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from driftctl.model.source import Function, Source

Command = tuple[str, ...]


class StepReferences:
    """Refers to steps by number, and suggests driftctl commands."""

    noun = "step"

    def step(self, number: int) -> str:
        return f"{self.noun} {self._name(number)}"

    def steps(self, numbers: Sequence[int]) -> str:
        """Return a phrase such as "step 3", "steps 3 and 5", or "7 steps from 3 to 20"."""
        *others, last = map(self._name, numbers)
        if len(others) > 3:
            return f"{len(numbers)} {self.noun}s from {others[0]} to {last}"
        return f"{self.noun}s {', '.join(others)} and {last}" if others else f"{self.noun} {last}"

    def diff(self, first: int, second: int, *paths: str) -> Command:
        pathspecs = [f":/{path}" for path in dict.fromkeys(paths)]
        return ("diff", str(first), str(second), *(["--", *pathspecs] if pathspecs else ["--stat"]))

    def restore_file(self, step: int, path: str) -> Command:
        return self.restore_files(step, path)

    def restore_files(self, step: int, *paths: str) -> Command:
        return ("restore", "--step", str(step), "--", *(f":/{path}" for path in paths))

    def restore_function(self, step: int, function: Function, source: Source | None) -> Command:
        functions = source.outline.functions if source else ()
        if function not in functions:  # A syntax error hid the function at that step.
            return self.diff(step, step + 1, function.path)
        is_overloaded = sum(other.qualified == function.qualified for other in functions) > 1
        name = f"{function.qualified}:{function.start_line}" if is_overloaded else function.qualified
        return ("restore", "--step", str(step), "--function", name, "--", f":/{function.path}")

    def _name(self, number: int) -> str:
        return str(number)


class CheckTarget(Enum):
    STAGED = auto()
    ON_DISK = auto()
    """The working tree, as with `git commit -a`, whose temporary index is gone once the commit is refused."""
    PATCH = auto()


class RangeTarget(NamedTuple):
    """The net change from the last commit of the history to `tip`."""

    tip: str


class CommitReferences(StepReferences):
    """Refers to commits, and suggests git commands. The step after the last commit is the change being checked."""

    noun = "commit"

    def __init__(self, commits: Sequence[str], target: CheckTarget | RangeTarget) -> None:
        self._commits = commits
        self._target = target

    def diff(self, first: int, second: int, *paths: str) -> Command:
        pathspecs = [f":(top,literal){it}" if set(it) & set("*?[\\:") else f":/{it}" for it in dict.fromkeys(paths)]
        if isinstance(self._target, RangeTarget):
            ends = self._name(max(first, 1)), self._target.tip[:10]
            return ("git", "diff", *ends, *(["--", *pathspecs] if paths else ["--stat"]))
        since = [self._name(first)] if 0 < first < len(self._commits) else []
        if self._target is not CheckTarget.PATCH:
            revisions = ["--cached", *since] if self._target is CheckTarget.STAGED else since or ["HEAD"]
            return ("git", "diff", *revisions, *(["--", *pathspecs] if paths else ["--stat"]))
        return ("git", "log", "-p", f"{since[0]}..HEAD" if since else "-1", "--", *pathspecs) if paths else ()

    def restore_file(self, step: int, path: str) -> Command:
        is_head = step == len(self._commits) and not isinstance(self._target, RangeTarget)
        return ("git", "show", f"{'HEAD' if is_head else self._name(step)}:{path}")

    def restore_files(self, step: int, *paths: str) -> Command:
        return self.diff(step, step + 1, *paths)

    def restore_function(self, step: int, function: Function, source: Source | None) -> Command:
        is_patch = self._target is CheckTarget.PATCH
        return self.restore_file(step, function.path) if is_patch else self.diff(step, step + 1, function.path)

    def _name(self, number: int) -> str:
        return self._commits[number - 1][:10]
