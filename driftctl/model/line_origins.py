"""Where each line of a file came from, and whose work it holds."""

from dataclasses import dataclass
from typing import NamedTuple


class Credit(NamedTuple):
    """One step's work on a line."""

    step: int
    words: tuple[str, ...] = ()
    """The words that the step added to an existing line. Empty if it wrote the whole line."""


class LineOrigin(NamedTuple):
    step: int
    """The step that last changed the line's text. Moving, reformatting or restoring a line does not change it."""
    by_git: bool = False
    credits: tuple[Credit, ...] = ()
    """Oldest first. A line from the baseline or from git has none, nor has a trivial line such as a lone bracket."""


@dataclass(eq=False)
class Block:
    """Consecutive lines that a step added to a file or removed from it."""

    step: int
    path: str
    hashes: list[int]
    """A line's hash is replaced with TAKEN once the line has been matched."""
    origins: list[LineOrigin]
    start: int = 0
    is_loss: bool = True
    """False if the lines still count as kept, as they do when git leaves them on another branch."""


TAKEN = -1
