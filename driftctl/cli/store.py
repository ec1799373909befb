import sys

import click

from driftctl.cli.base import PATH, Group, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.system.errors import DriftError, UsageError
from driftctl.views import store as views


@click.group(cls=Group, examples=["driftctl store list", "driftctl store verify"])
def store() -> None:
    """Find, check, shrink or delete stores."""


@store.command(examples=['git -C "$(driftctl store path)/shadow.git" log -p'])
@with_invocation
def path(app: Invocation) -> None:
    """Print the store's folder."""
    folder = app.location.store
    app.report(lambda: {"path": str(folder)}, lambda terminal: terminal.raw(bytes(folder) + b"\n"))


@store.command("list", examples=["driftctl store list"])
@with_invocation
def list_(app: Invocation) -> None:
    """List every store, with its size and its project."""
    from driftctl.maintenance.stores import all_stores

    found = all_stores()
    app.report(
        lambda: {"stores": [views.store_document(one) for one in found]},
        lambda terminal: views.show_stores(terminal, found),
    )


@store.command(examples=["driftctl store remove", "driftctl store remove --repo ~/old-project --yes"])
@click.option("-y", "--yes", is_flag=True, help="Do not ask. Without a terminal, it is needed.")
@with_invocation
def remove(app: Invocation, yes: bool) -> None:
    """Delete a store, and every step in it.

    It may hold the only copy of uncommitted work. The project is not touched, and need not exist any more.
    """
    from driftctl.daemon import control
    from driftctl.maintenance import stores

    doomed = stores.to_remove(app.repo, app.store)
    if not yes:
        if not (sys.stdin and sys.stdin.isatty()):
            raise UsageError(f"{views.stakes(doomed)}\nNothing was removed. Add --yes to go ahead.")
        if not click.confirm(f"{views.stakes(doomed)}\nRemove it?", err=True):
            raise DriftError("Nothing was removed.")
    if doomed.location:
        control.stop(doomed.location)
    stores.remove(doomed, load_config(doomed.folder, app.terminal).settings.limits_lock_wait)
    app.report(
        lambda: {"removed": views.store_document(doomed)}, lambda terminal: terminal.line(f"Removed {doomed.folder}")
    )


@store.command(examples=["driftctl store verify"])
@with_invocation
def verify(app: Invocation) -> None:
    """Read the whole store, and say what is damaged.

    Exits with status 1 if anything is. It changes nothing.
    """
    from driftctl.maintenance.verify import verify

    timeout = _settings_despite_damage(app).limits_lock_wait
    found = verify(app.location, timeout, app.terminal)
    options = (*(("--repo", str(app.location.root)) if app.repo else ()), *app.location.store_option)
    app.report(
        lambda: views.verification_document(found), lambda terminal: views.show_verification(terminal, found, options)
    )
    app.exit_status = int(bool(found.damage))


@store.command(examples=["driftctl store repair"])
@with_invocation
def repair(app: Invocation) -> None:
    """Heal what is damaged, from the project's files and its git history.

    Lists what is nowhere to be had, and then exits with status 1. Either way, snapshots work afterwards.
    """
    from driftctl.maintenance.repair import repair

    settings = _settings_despite_damage(app)
    done = repair(app.location, settings, app.terminal)
    app.report(lambda: views.repair_document(done), lambda terminal: views.show_repair(terminal, done))
    app.exit_status = int(bool(done.lost or done.lost_steps))


@store.command(examples=["driftctl store gc", "driftctl store gc --dry-run"])
@click.option("--auto", is_flag=True, help="Only what is due, and nothing if another process is at it.")
@click.option("--dry-run", is_flag=True, help="Say how many steps would be pruned, and change nothing.")
@with_invocation
def gc(app: Invocation, auto: bool, dry_run: bool) -> None:
    """Prune old steps, and pack the rest.

    A step stays if it is within `retention.age` or `retention.steps`, has a label, or is the latest green one.
    Step numbers do not change, and snapshots go on meanwhile.
    """
    from driftctl.maintenance.gc import collect

    with app.project() as project:
        done = collect(project, auto=auto, dry_run=dry_run)
    app.report(
        lambda: views.collected_document(done) | {"dry_run": dry_run},
        lambda terminal: views.show_collected(terminal, done, dry_run=dry_run),
    )


@store.command(examples=["driftctl store purge config/token.txt", "driftctl store purge --dry-run dumps"])
@click.argument("path", type=PATH)
@click.option("--dry-run", is_flag=True, help="Say what would be erased, and change nothing.")
@with_invocation
def purge(app: Invocation, path: str, dry_run: bool) -> None:
    """Erase a file or a folder from all history.

    A file goes under every name that it has had. This cannot be undone. The project is not touched.
    """
    from driftctl.maintenance.purge import purge

    with app.project() as project:
        done = purge(project, app.location.path(path), dry_run=dry_run)
    app.report(
        lambda: views.purge_document(done) | {"dry_run": dry_run},
        lambda terminal: views.show_purge(terminal, done, dry_run=dry_run),
    )
    views.warn_of_purge(app.terminal, done)


def _settings_despite_damage(app: Invocation) -> Settings:
    from driftctl.maintenance.stores import locate_even_if_damaged

    app.location = locate_even_if_damaged(app.repo, app.store)
    return app.configuration.settings
