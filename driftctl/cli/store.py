import sys

import click

from driftctl.cli.base import PATH, Group, dry_run_option
from driftctl.cli.invocation import Invocation
from driftctl.config.files import load_config
from driftctl.system.errors import DriftError, UsageError
from driftctl.views import store as views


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


@store.command(examples=["driftctl store remove", "driftctl store remove --repo ~/old-project --yes"])
@click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation. This is required without a terminal.")
def remove(app: Invocation, yes: bool) -> None:
    """Delete a store, and every step in it.

    It may hold the only copy of uncommitted work. The project is not touched, and need not exist any more.
    """
    from driftctl.daemon import control
    from driftctl.maintenance import stores

    target = stores.find_store_to_remove(app.repo, app.store)
    if not yes:
        if not (sys.stdin and sys.stdin.isatty()):
            raise UsageError(f"{views.removal_warning(target)}\nNothing was removed. Add --yes to go ahead.")
        if not click.confirm(f"{views.removal_warning(target)}\nRemove it?", err=True):
            raise DriftError("Nothing was removed.")
    if target.location:
        control.stop(target.location)
    removed = views.store_document(target)
    stores.remove(target, load_config(target.store_dir, app.terminal).settings.limits_lock_wait)
    app.report_line({"removed": removed}, f"Removed {target.store_dir}")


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
