import click

from driftctl.cli.base import STEP, Command, dry_run_option, prompt_option
from driftctl.cli.invocation import Invocation
from driftctl.history.branch_patch import branch_containing
from driftctl.history.prompt_changes import prompt_in_step_name
from driftctl.history.undo import undo, undo_prompt
from driftctl.storage.location import OpenMode
from driftctl.views import restore


@click.command(
    cls=Command,
    examples=[
        "driftctl undo --prompt last",
        "driftctl undo --prompt 12 src/rates.py",
        "driftctl undo 4 7-9 --dry-run",
        "driftctl undo --detour 5",
    ],
)
@click.argument("names", metavar="[STEP]...", type=STEP, nargs=-1)
@prompt_option("Undo this prompt's work. The arguments are then paths, and limit it to those files.")
@dry_run_option
@click.option("--detour", is_flag=True, help="Undo the whole off-goal branch that contains the step.")
def undo_command(app: Invocation, names: list[str], prompt: str | None, detour: bool, dry_run: bool) -> None:
    """Undo a prompt or some steps, and keep all other work.

    STEP is `last` by default, and may be a restore or an undo. A range such as 7-9 or last~2..last includes both ends,
    but one from `prompt` or `green` starts after that step. Only the files that the steps changed are touched, under
    the names that they have now. If other work conflicts, nothing is changed.
    """
    if detour and prompt is not None:
        raise click.UsageError("Give either --prompt or --detour.")
    if prompt is None and not detour and any(map(prompt_in_step_name, names)):
        if len(names) > 1:
            raise click.UsageError("Undo one prompt at a time, with `--prompt N [PATH...]`.")
        prompt, names = prompt_in_step_name(names[0]), []
    with app.project(OpenMode.WRITE) as project:
        if prompt is not None:
            result = undo_prompt(project, prompt, app.paths(names), dry_run=dry_run)
        else:
            names = names or ["last"]
            steps = [str(step) for it in names for step in branch_containing(project, it)[1]] if detour else names
            result = undo(project, steps, dry_run=dry_run)
    redo = restore.undo_command(result.restoration, app.location.store_option)
    restore.warn_of_restoration(app.terminal, result.restoration)
    app.report(
        lambda: restore.undo_document(result, redo, dry_run=dry_run),
        lambda terminal: restore.show_undo(terminal, result, redo, dry_run=dry_run),
    )
