import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from driftctl.cli.base import PATH, Group, dry_run_option
from driftctl.cli.invocation import Invocation
from driftctl.config.files import load_config
from driftctl.system.errors import DriftError, UsageError
from driftctl.views import store as views
from driftctl.views.json import Document

if TYPE_CHECKING:
    from driftctl.maintenance.stores import StoreInfo


@click.group(cls=Group, examples=["driftctl store list", "driftctl store verify"])
def store(app: Invocation) -> None:
    """List, verify, repair, prune or delete stores."""


@store.command(examples=['git -C "$(driftctl store path)/shadow.git" log -p'])
def path(app: Invocation) -> None:
    """Print the store's folder."""
    store_dir = app.location.store
    app.report(lambda: {"path": str(store_dir)}, lambda terminal: terminal.raw(bytes(store_dir) + b"\n"))


@store.command("list", examples=["driftctl store list"])
def list_(app: Invocation) -> None:
    """List every store, with its size and its project."""
    from driftctl.maintenance.stores import all_stores

    stores = all_stores()
    app.report(
        lambda: {"stores": list(map(views.store_document, stores))},
        lambda terminal: views.show_stores(terminal, stores),
    )


@store.command(
    examples=[
        "driftctl store remove",
        "driftctl store remove --repo ~/old-project --yes",
        "driftctl store remove --gone",
    ]
)
@click.option("--gone", is_flag=True, help="Delete the stores whose project is missing, if unused for 30 days.")
@click.option("--all", "everything", is_flag=True, help="Delete every listed store, and all brakes, caches and logs.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation. This is required without a terminal.")
def remove(app: Invocation, gone: bool, everything: bool, yes: bool) -> None:
    """Delete a store, and every step in it.

    It may hold the only copy of uncommitted work. The project is not touched, and need not exist any more.
    """
    from driftctl.guard.brake.target import known_names
    from driftctl.maintenance import stores

    if gone + everything + bool(app.repo or app.store) > 1:
        raise UsageError("Give only one of --all, --gone, and --repo or --store. Nothing was removed.")
    if not gone and not everything:
        target = stores.find_store_to_remove(app.repo, app.store)
        if not yes:
            _confirm(views.removal_warning(target), lambda: click.confirm("Remove it?", err=True))
        app.report_line({"removed": _remove(app, target)}, f"Removed {target.store_dir}")
        return
    targets = stores.all_stores() if everything else stores.long_gone_stores()
    brakes = known_names() if everything else []
    for target in targets:
        stores.refuse_if_project_inside(target)
    if (targets or brakes) and not yes:
        # Someone who is used to answering "y" for one store must not delete them all that way.
        word = "all" if everything else "gone"
        question = f"Type `{word}` to go ahead"
        _confirm(views.bulk_removal_warning(targets, brakes), lambda: click.prompt(question, err=True).strip() == word)
    # Removing a store also removes what an interrupted removal left of it, which is listed too.
    removed = [_remove(app, it) for it in targets if it.store_dir.exists()]
    if everything:
        stores.remove_leftovers()
    app.report(lambda: {"removed": removed}, lambda terminal: views.show_removed(terminal, targets, everything))


@store.command(examples=["driftctl store verify"])
def verify(app: Invocation) -> None:
    """Read the whole store, and report any damage.

    It exits with status 1 if it finds damage, and changes nothing.
    """
    from driftctl.maintenance.verify import verify

    _locate_despite_damage(app)
    result = verify(app.location, app.configuration.settings.limits_lock_wait, app.terminal)
    options = (*(("--repo", str(app.location.root)) if app.repo else ()), *app.location.store_option)
    app.report(
        lambda: views.verification_document(result), lambda terminal: views.show_verification(terminal, result, options)
    )
    app.exit_status = int(bool(result.damage))


@store.command(examples=["driftctl store repair"])
def repair(app: Invocation) -> None:
    """Repair a damaged store from the project's files and its git history.

    If anything cannot be recovered, it lists that and exits with status 1. Either way, snapshots work afterwards.
    """
    from driftctl.maintenance.repair import repair

    _locate_despite_damage(app)
    result = repair(app.location, app.configuration.settings, app.terminal)
    app.report(lambda: views.repair_document(result), lambda terminal: views.show_repair(terminal, result))
    app.exit_status = int(bool(result.lost or result.lost_steps))


@store.command(examples=["driftctl store gc", "driftctl store gc --dry-run"])
@click.option("--auto", is_flag=True, help="Do only the work that is due, and nothing if another gc is running.")
@dry_run_option
def gc(app: Invocation, auto: bool, dry_run: bool) -> None:
    """Prune old steps, and pack the rest.

    A step is kept if it is within `retention.age` or `retention.steps`, has a label, or is the latest green one.
    Step numbers do not change, and snapshots keep working while it runs.
    """
    from driftctl.maintenance.gc import collect_garbage

    with app.project() as project:
        result = collect_garbage(project, auto=auto, dry_run=dry_run)
    app.report(
        lambda: views.gc_document(result) | {"dry_run": dry_run},
        lambda terminal: views.show_gc(terminal, result, dry_run=dry_run),
    )


@store.command(examples=["driftctl store purge config/token.txt", "driftctl store purge --dry-run dumps"])
@click.argument("path", type=PATH)
@dry_run_option
def purge(app: Invocation, path: str, dry_run: bool) -> None:
    """Erase a file or a folder from all history.

    A file is erased under every name that it has had. This cannot be undone. The project is not touched.
    """
    from driftctl.maintenance.purge import purge

    with app.project() as project:
        result = purge(project, app.location.path(path), dry_run=dry_run)
    app.report(
        lambda: views.purge_document(result) | {"dry_run": dry_run},
        lambda terminal: views.show_purge(terminal, result, dry_run=dry_run),
    )
    views.warn_of_purge(app.terminal, result)


def _locate_despite_damage(app: Invocation) -> None:
    from driftctl.maintenance.stores import locate_even_if_damaged

    app.location = locate_even_if_damaged(app.repo, app.store)


def _confirm(warning: str, ask: Callable[[], bool]) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"{warning}\nNothing was removed. Add --yes to go ahead.")
    click.echo(warning, err=True)
    if not ask():
        raise DriftError("Nothing was removed.")


def _remove(app: Invocation, target: "StoreInfo") -> Document:
    from driftctl.daemon import control
    from driftctl.maintenance import stores

    if target.location:
        control.stop(target.location)
    document = views.store_document(target)
    stores.remove(target, load_config(target.store_dir, app.terminal).settings.limits_lock_wait)
    return document
