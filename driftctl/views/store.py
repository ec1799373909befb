"""Shows the results of the `store` commands."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from driftctl.text.decoding import printable
from driftctl.text.lines import consecutive_ranges
from driftctl.text.phrases import counted, listed, plural
from driftctl.views.formatting import command_line, iso_time, local_time, size
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal

if TYPE_CHECKING:
    from driftctl.maintenance.gc import GcResult
    from driftctl.maintenance.purge import Purge
    from driftctl.maintenance.repair import Repair
    from driftctl.maintenance.stores import StoreInfo
    from driftctl.maintenance.verify import Damage, Verification

_MAX_LISTED = 20

_MAX_NAMED = 3


def show_stores(terminal: Terminal, stores: Sequence["StoreInfo"]) -> None:
    for store in stores:
        notes = ["long gone" if store.is_long_gone else "gone" if store.root_exists is False else ""]
        notes += ["a replay" if store.replay else "", store.problem or "", "displaced" if store.displaced else ""]
        remark = f"  ({', '.join(filter(None, notes))})" if any(notes) else ""
        name = str(store.root or "An unknown project")
        terminal.line(f"{size(store.size):>10}  ", (name, "bold"), (remark, "yellow"))
        last = f"step {store.last.number:,} at {local_time(store.last.time)}, in " if store.last else ""
        terminal.line((f"{'':12}{last}{store.store_dir}", "dim"))
    total = f"{counted(len(stores), 'store')}, {size(sum(it.size for it in stores))}"
    terminal.line(f"{total}." if stores else "There is no store yet. `driftctl snapshot` makes one.")
    if gone := [it for it in stores if it.root_exists is False]:
        command = command_line(["store", "remove", "--store", str(gone[0].store_dir)])
        terminal.line("To delete one whose project is gone: ", (command, "cyan"))
        command = command_line(["snapshot", "--store", str(gone[0].store_dir), "--repo", "NEW_PLACE"])
        terminal.line("To keep it for a project that has moved: ", (command, "cyan"))
    if any(it.is_long_gone for it in stores):
        terminal.line("To delete all that are long gone: ", ("driftctl store remove --gone", "cyan"))


def store_document(store: "StoreInfo") -> Document:
    return {
        "store": str(store.store_dir),
        "project": store.root and str(store.root),
        "project_exists": store.root_exists,
        "long_gone": store.is_long_gone,
        "replay": store.replay,
        "displaced": store.displaced,
        "size_bytes": store.size,
        "last_step": store.last and store.last.number,
        "last_time": store.last and iso_time(store.last.time),
        "problem": store.problem,
    }


def removal_warning(store: "StoreInfo") -> str:
    steps = f"every step up to {store.last.number:,}" if store.last else "every step"
    risk = "" if store.replay else ", which may be the only copy of uncommitted work"
    return printable(f"This deletes {steps} of {store.root or store.store_dir} ({size(store.size)}){risk}.")


def bulk_removal_warning(stores: Sequence["StoreInfo"], brakes: Sequence[str]) -> str:
    lines = [f"{size(it.size):>10}  {it.root or it.store_dir}" for it in stores]
    lines += [f"{'':12}The limits and runs of the brake {name}" for name in brakes]
    heading = f"This deletes every step of {counted(len(stores), 'store')}, which may be the only copy of some work:"
    return "\n".join(map(printable, [heading, *lines]))


def show_removed(terminal: Terminal, stores: Sequence["StoreInfo"], was_all: bool) -> None:
    terminal.line(f"Removed {counted(len(stores), 'store')}, {size(sum(it.size for it in stores))}.")
    if was_all:
        terminal.line("Hooks that are still installed will make new ones. `driftctl hooks status` lists them.")


def show_verification(terminal: Terminal, result: "Verification", options: Sequence[str]) -> None:
    _show_damage(terminal, result.damage, "Damage", "red")
    checked = f"{counted(result.steps, 'step')} and {counted(result.objects, 'object')}"
    if result.damage:
        terminal.line(f"Checked {checked}. To repair: ", (command_line([*options, "store", "repair"]), "cyan"))
    else:
        terminal.line(f"Checked {checked}. Nothing is damaged.")


def verification_document(result: "Verification") -> Document:
    damage = list(map(_damage_document, result.damage))
    return {"ok": not damage, "steps": result.steps, "objects": result.objects, "damage": damage}


def show_repair(terminal: Terminal, repair: "Repair") -> None:
    _show_damage(terminal, repair.repaired, "Healed", "green")
    _show_damage(terminal, repair.lost, "Lost", "red")
    if repair.lost_steps:
        terminal.line((f"{'Lost':<8}", "red"), f"{_step_ranges(repair.lost_steps)}, which will be shown as pruned")
    for path in repair.set_aside:
        terminal.line(f"What could be read was copied from {path}, which can now be deleted.")
    if repair.lost:
        terminal.line("The project has no copy of what is lost. All other files in those steps are intact.")
        terminal.line("If a copy turns up, put it anywhere in the project and repair again.")
    was_damaged = repair.repaired or repair.lost or repair.lost_steps
    terminal.line("The store takes snapshots again." if was_damaged else "Nothing is damaged.")


def repair_document(repair: "Repair") -> Document:
    return {
        "healed": list(map(_damage_document, repair.repaired)),
        "lost": list(map(_damage_document, repair.lost)),
        "lost_steps": repair.lost_steps,
        "set_aside": list(map(str, repair.set_aside)),
    }


def show_gc(terminal: Terminal, gc: "GcResult", *, dry_run: bool) -> None:
    if dry_run:
        terminal.line(f"Would prune {counted(gc.pruned, 'step')}, and keep {gc.kept:,}. Nothing was changed.")
    elif gc.ran:
        pruned = f"Pruned {counted(gc.pruned, 'step')}, and packed" if gc.pruned else "Packed"
        sizes = f"The store was {size(gc.size_before)}, and is {size(gc.size)}."
        terminal.line(f"{pruned} {counted(gc.kept, 'step')}. {sizes}")


def gc_document(gc: "GcResult") -> Document:
    return {
        "ran": gc.ran,
        "pruned_steps": gc.pruned,
        "kept_steps": gc.kept,
        "size_bytes_before": gc.size_before,
        "size_bytes": gc.size,
    }


def show_purge(terminal: Terminal, purge: "Purge", *, dry_run: bool) -> None:
    if purge.names:
        what = f"{counted(purge.versions, 'version')} of {listed(purge.names, _MAX_NAMED)}"
        terminal.line(f"Would erase {what}. Nothing was changed." if dry_run else f"Erased {what} from every step.")
    else:
        terminal.line(f"No step holds {purge.path}.", "" if dry_run else " Other mentions of it were erased.")


def warn_of_purge(terminal: Terminal, purge: "Purge") -> None:
    if purge.on_disk:
        on_disk = printable(listed(purge.on_disk, _MAX_NAMED))
        terminal.warn(
            f"Still on disk, where the next snapshot would store it again: {on_disk}.\n"
            "Delete it, or add it to .driftignore. If a snapshot comes first, purge again."
        )
    if purge.copies:
        terminal.warn(
            f"The same bytes are also stored as {printable(listed(purge.copies, _MAX_NAMED))}. Purge that too."
        )
    if purge.replay:
        command = command_line(["store", "remove", "--store", str(purge.replay)])
        terminal.warn(f"The project's replay is another store, and may hold it too. To delete that: {command}")


def purge_document(it: "Purge") -> Document:
    return {"path": it.path, "paths": it.names, "versions": it.versions, "copies": it.copies, "on_disk": it.on_disk}


def _show_damage(terminal: Terminal, damaged: Sequence["Damage"], label: str, style: str) -> None:
    for damage in damaged[:_MAX_LISTED]:
        what = damage.name
        if damage.part == "object":
            what = listed(damage.paths, _MAX_NAMED) or (
                "the commit" if damage.steps else "an object that no step needs"
            )
            what += f" at {_step_ranges(damage.steps)}" if damage.steps else ""
            what += f" (object {damage.name[:12]})"
        terminal.line((f"{label:<8}", style), f"{what}: {damage.problem}")
    if len(damaged) > _MAX_LISTED:
        terminal.line(f"{'':8}and {len(damaged) - _MAX_LISTED:,} more, which --json lists")


def _damage_document(it: "Damage") -> Document:
    return {"part": it.part, "name": it.name, "problem": it.problem, "steps": it.steps, "paths": it.paths}


def _step_ranges(steps: Sequence[int]) -> str:
    ranges = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in consecutive_ranges(steps)]
    return f"{plural('step', len(steps))} {listed(ranges, 6)}"
