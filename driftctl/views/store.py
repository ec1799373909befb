"""The stores, and what upkeep found or did."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from driftctl.text.decoding import printable
from driftctl.text.phrases import counted
from driftctl.views.formatting import command_line, iso_time, local_time, size
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal

if TYPE_CHECKING:
    from driftctl.maintenance.gc import Collected
    from driftctl.maintenance.purge import Purge
    from driftctl.maintenance.repair import Repair
    from driftctl.maintenance.stores import Listed
    from driftctl.maintenance.verify import Damage, Verification

_LISTED = 20


def show_stores(terminal: Terminal, stores: Sequence["Listed"]) -> None:
    for it in stores:
        notes = ["gone" if it.root_exists is False else "", "a replay" if it.replay else "", it.problem]
        remark = f"  ({', '.join(filter(None, notes))})" if any(notes) else ""
        terminal.line(f"{size(it.size):>10}  ", (str(it.root or "An unknown project"), "bold"), (remark, "yellow"))
        last = f"step {it.last.number:,} at {local_time(it.last.time)}, in " if it.last else ""
        terminal.line((f"{'':12}{last}{it.folder}", "dim"))
    total = f"{counted(len(stores), 'store')}, {size(sum(it.size for it in stores))}"
    terminal.line(f"{total}." if stores else "There is no store yet. `driftctl snapshot` makes one.")
    if gone := [it for it in stores if it.root_exists is False]:
        command = command_line(["store", "remove", "--store", str(gone[0].folder)])
        terminal.line("To delete one whose project is gone: ", (command, "cyan"))


def store_document(it: "Listed") -> Document:
    return {
        "store": str(it.folder),
        "project": it.root and str(it.root),
        "project_exists": it.root_exists,
        "replay": it.replay,
        "size_bytes": it.size,
        "last_step": it.last and it.last.number,
        "last_time": it.last and iso_time(it.last.time),
        "problem": it.problem,
    }


def stakes(it: "Listed") -> str:
    steps = f"every step up to {it.last.number:,}" if it.last else "every step"
    risk = "" if it.replay else ", which may be the only copy of uncommitted work"
    return printable(f"This deletes {steps} of {it.root or it.folder} ({size(it.size)}){risk}.")


def show_verification(terminal: Terminal, it: "Verification", options: Sequence[str]) -> None:
    _show_damage(terminal, it.damage, ("Damage", "red"))
    checked = f"{counted(it.steps, 'step')} and {counted(it.objects, 'object')}"
    if it.damage:
        terminal.line(
            f"Checked {checked}. To heal what can be: ", (command_line([*options, "store", "repair"]), "cyan")
        )
    else:
        terminal.line(f"Checked {checked}. Nothing is damaged.")


def verification_document(it: "Verification") -> Document:
    return {"ok": not it.damage, "steps": it.steps, "objects": it.objects, "damage": list(map(_damage, it.damage))}


def show_repair(terminal: Terminal, it: "Repair") -> None:
    _show_damage(terminal, it.healed, ("Healed", "green"))
    _show_damage(terminal, it.lost, ("Lost", "red"))
    if it.lost_steps:
        terminal.line((f"{'Lost':<8}", "red"), f"{_steps(it.lost_steps)}, which will be named as pruned")
    for path in it.set_aside:
        terminal.line(f"What could be read was copied from {path}, which can now be deleted.")
    if it.lost:
        terminal.line("The project has no copy of what is lost. Those steps still give every other file.")
        terminal.line("If a copy turns up, put it anywhere in the project and repair again.")
    terminal.line(
        "The store takes snapshots again." if it.healed or it.lost or it.lost_steps else "Nothing is damaged."
    )


def repair_document(it: "Repair") -> Document:
    return {
        "healed": list(map(_damage, it.healed)),
        "lost": list(map(_damage, it.lost)),
        "lost_steps": it.lost_steps,
        "set_aside": list(map(str, it.set_aside)),
    }


def show_collected(terminal: Terminal, it: "Collected", *, dry_run: bool) -> None:
    if dry_run:
        terminal.line(f"Would prune {counted(it.pruned, 'step')}, and keep {it.kept:,}. Nothing was changed.")
    elif it.ran:
        pruned = f"Pruned {counted(it.pruned, 'step')}, and packed" if it.pruned else "Packed"
        terminal.line(
            f"{pruned} {counted(it.kept, 'step')}. The store was {size(it.size_before)}, and is {size(it.size)}."
        )


def collected_document(it: "Collected") -> Document:
    return {
        "ran": it.ran,
        "pruned_steps": it.pruned,
        "kept_steps": it.kept,
        "size_bytes_before": it.size_before,
        "size_bytes": it.size,
    }


def show_purge(terminal: Terminal, it: "Purge", *, dry_run: bool) -> None:
    if it.names:
        what = f"{counted(it.versions, 'version')} of {_some(it.names)}"
        terminal.line(f"Would erase {what}. Nothing was changed." if dry_run else f"Erased {what} from every step.")
    else:
        terminal.line(f"No step holds {it.path}.", "" if dry_run else " Whatever else named it is erased.")


def warn_of_purge(terminal: Terminal, it: "Purge") -> None:
    if it.on_disk:
        terminal.warn(
            f"Still on disk, where the next snapshot would store it again: {printable(_some(it.on_disk))}.\n"
            "Delete it, or add it to .driftignore. If a snapshot comes first, purge again."
        )
    if it.copies:
        terminal.warn(f"The same bytes are also stored as {printable(_some(it.copies))}. Purge that too.")
    if it.replay:
        command = command_line(["store", "remove", "--store", str(it.replay)])
        terminal.warn(f"The project's replay is another store, and may hold it too. To delete that: {command}")


def purge_document(it: "Purge") -> Document:
    return {"path": it.path, "paths": it.names, "versions": it.versions, "copies": it.copies, "on_disk": it.on_disk}


def _show_damage(terminal: Terminal, damage: Sequence["Damage"], heading: tuple[str, str]) -> None:
    for it in damage[:_LISTED]:
        if it.part == "object":
            what = _some(it.paths) if it.paths else "the commit" if it.steps else "an object that no step needs"
            what += f" at {_steps(it.steps)}" if it.steps else ""
            text = f"{what} (object {it.name[:12]}): {it.problem}"
        else:
            text = f"{it.name}: {it.problem}"
        terminal.line((f"{heading[0]:<8}", heading[1]), text)
    if len(damage) > _LISTED:
        terminal.line(f"{'':8}and {len(damage) - _LISTED:,} more, which --json lists")


def _damage(it: "Damage") -> Document:
    return {"part": it.part, "name": it.name, "problem": it.problem, "steps": it.steps, "paths": it.paths}


def _some(paths: Sequence[str], most: int = 3) -> str:
    return ", ".join(paths[:most]) + (f" and {len(paths) - most:,} more" if paths[most:] else "")


def _steps(steps: Sequence[int]) -> str:
    runs = [[step for _, step in run] for _, run in groupby(enumerate(steps), lambda it: it[1] - it[0])]
    spans = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return f"step{'s' * (len(steps) > 1)} {_some(spans, 6)}"
