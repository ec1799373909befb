import sys

import click

from driftctl.cli.base import PATH, Command, fail_on_option, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.model.findings import Severity
from driftctl.precommit import check as checking
from driftctl.precommit import install
from driftctl.storage.guard_state import is_turned_off
from driftctl.views.precommit import check_document, show_check
from driftctl.views.sarif import sarif_log


@click.command(
    cls=Command,
    examples=["driftctl check", "git diff | driftctl check --patch -", "driftctl check --sarif > driftctl.sarif"],
)
@click.option("--patch", type=PATH, metavar="FILE", help="Judge this patch, applied to HEAD. - is stdin.")
@fail_on_option(Severity.ERROR)
@click.option("--sarif", is_flag=True, help="Print a SARIF 2.1.0 log.")
@click.option(
    "--hook",
    is_flag=True,
    help=f"For git hooks: obey DRIFTCTL_OFF, leave out notes, and exit with {install.BLOCKED} in place of 1, "
    "which a crash also gives.",
)
@with_invocation
def check(app: Invocation, patch: str | None, fail_on: str, sarif: bool, hook: bool) -> None:
    """Judge what is staged, or a patch.

    It compares with HEAD and the commits before it, needs no store, and records no step.
    """
    if hook and is_turned_off():
        return
    findings = checking.check(app.location, app.configuration.settings, app.terminal, _read(patch))
    app.fail_on(fail_on, findings)
    if hook and app.exit_status:
        app.exit_status = install.BLOCKED
    if sarif:
        app.terminal.raw(sarif_log(findings))
    else:
        app.report(
            lambda: check_document(findings),
            lambda terminal: show_check(
                terminal, findings, Severity(fail_on), is_hook=hook, is_patch=patch is not None
            ),
        )


def _read(name: str | None) -> bytes | None:
    if name is None:
        return None
    if name == "-" and not sys.stdin:
        raise click.UsageError("stdin is closed. Pipe the patch in, or name its file.")
    with click.open_file(name, "rb") as file:
        content: bytes = file.read()
    return content
