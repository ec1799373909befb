import os
import sys

import click

from driftctl.cli.base import PATH, Command, fail_on_option
from driftctl.cli.invocation import Invocation
from driftctl.model.findings import Severity
from driftctl.precommit.check import check, check_range
from driftctl.precommit.hook_script import BLOCKED
from driftctl.storage.guard_state import is_turned_off
from driftctl.views.precommit import Checked, check_document, show_check
from driftctl.views.sarif import sarif_log

# A crash also exits with 1, and must not block a commit.
_HOOK_HELP = f"Run as a git hook: obey DRIFTCTL_OFF, omit notes, and exit with {BLOCKED} instead of 1."


@click.command(
    cls=Command,
    examples=[
        "driftctl check",
        "driftctl check main...HEAD",
        "git diff | driftctl check --patch -",
        "driftctl check --sarif > driftctl.sarif",
    ],
)
@click.argument("revisions", metavar="[A..B | A...B]", required=False)
@click.option("--patch", type=PATH, metavar="FILE", help="Check this patch, applied to HEAD. Use - for stdin.")
@fail_on_option(Severity.ERROR)
@click.option("--sarif", is_flag=True, help="Print a SARIF 2.1.0 log.")
@click.option("--hook", is_flag=True, help=_HOOK_HELP)
def check_command(
    app: Invocation, revisions: str | None, patch: str | None, fail_on: str, sarif: bool, hook: bool
) -> None:
    """Check the staged changes, a range of commits or a patch for drift.

    It compares with HEAD and the commits before it, needs no store, and records no step. A range is judged by its net
    change, as `git diff` shows it: A...B is what B changed since it left A.
    """
    if hook and is_turned_off():
        return
    if revisions is not None and patch is not None:
        raise click.UsageError("Give a range or --patch, not both.")
    if revisions is not None and ".." not in revisions:
        name = revisions or "main"
        raise click.UsageError(
            f"{revisions!r} is not a range. For a branch use {name}...HEAD, for a commit {name}~..{name}."
        )
    settings = app.configuration.settings
    if patch is None and (revisions := revisions or _framework_range()):
        checked, findings = Checked.RANGE, check_range(app.location, settings, app.terminal, revisions)
    else:
        checked = Checked.STAGED if patch is None else Checked.PATCH
        findings = check(app.location, settings, app.terminal, _read_patch(patch))
    app.fail_on(fail_on, findings)
    if hook and app.exit_status:
        app.exit_status = BLOCKED
    if sarif:
        app.terminal.raw(sarif_log(findings))
        return
    app.report(
        lambda: check_document(findings),
        lambda terminal: show_check(terminal, findings, Severity(fail_on), checked, is_hook=hook),
    )


def _framework_range() -> str | None:
    """Return the range that the pre-commit framework checks, with `--from-ref` or before a push."""
    old, new = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    return f"{old}...{new}" if old and new else None


def _read_patch(name: str | None) -> bytes | None:
    if name is None:
        return None
    if name == "-" and not sys.stdin:
        raise click.UsageError("stdin is closed. Pipe the patch in, or name its file.")
    with click.open_file(name, "rb") as file:
        return bytes(file.read())
