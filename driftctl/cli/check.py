import sys

import click

from driftctl.cli.base import PATH, Command, fail_on_option
from driftctl.cli.invocation import Invocation
from driftctl.model.findings import Severity
from driftctl.precommit.check import check
from driftctl.precommit.hook_script import BLOCKED
from driftctl.storage.guard_state import is_turned_off
from driftctl.views.precommit import check_document, show_check
from driftctl.views.sarif import sarif_log

# A crash also exits with 1, and must not block a commit.
_HOOK_HELP = f"Run as a git hook: obey DRIFTCTL_OFF, omit notes, and exit with {BLOCKED} instead of 1."


@click.command(
    cls=Command,
    examples=["driftctl check", "git diff | driftctl check --patch -", "driftctl check --sarif > driftctl.sarif"],
)
@click.option("--patch", type=PATH, metavar="FILE", help="Check this patch, applied to HEAD. Use - for stdin.")
@fail_on_option(Severity.ERROR)
@click.option("--sarif", is_flag=True, help="Print a SARIF 2.1.0 log.")
@click.option("--hook", is_flag=True, help=_HOOK_HELP)
def check_command(app: Invocation, patch: str | None, fail_on: str, sarif: bool, hook: bool) -> None:
    """Check the staged changes, or a patch, for drift.

    It compares with HEAD and the commits before it, needs no store, and records no step.
    """
    if hook and is_turned_off():
        return
    findings = check(app.location, app.configuration.settings, app.terminal, _read_patch(patch))
    app.fail_on(fail_on, findings)
    if hook and app.exit_status:
        app.exit_status = BLOCKED
    if sarif:
        app.terminal.raw(sarif_log(findings))
        return
    app.report(
        lambda: check_document(findings),
        lambda terminal: show_check(terminal, findings, Severity(fail_on), is_hook=hook, is_patch=patch is not None),
    )


def _read_patch(name: str | None) -> bytes | None:
    if name is None:
        return None
    if name == "-" and not sys.stdin:
        raise click.UsageError("stdin is closed. Pipe the patch in, or name its file.")
    with click.open_file(name, "rb") as file:
        return bytes(file.read())
