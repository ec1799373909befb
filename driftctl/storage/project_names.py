"""Short names that tell projects apart, such as `work/shop` and `home/shop`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from driftctl.storage import layout
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError


def tracked_projects() -> Iterator[Location]:
    """Yield the projects that exist and have a store in the default directory. Skip stores that cannot be read."""
    for file in layout.stores_home().glob(f"*/{layout.MANIFEST}"):
        with suppress(DriftError, OSError):
            if (manifest := layout.read_manifest(file.parent)) and manifest.root.is_dir():
                yield Location(manifest.root, file.parent, store_named=False)


def distinct_name(root: Path, others: Iterable[Path]) -> str:
    """Return the shortest end of a path that none of the others has."""
    rivals = [it.parts for it in others if it != root]
    ends = (root.parts[-count:] for count in range(1, len(root.parts) + 1))
    return str(Path(*next(end for end in ends if all(it[-len(end) :] != end for it in rivals))))


def project_name(root: Path) -> str:
    return distinct_name(root, (it.root for it in tracked_projects()))
