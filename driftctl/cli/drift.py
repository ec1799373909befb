import click

from driftctl.cli.base import STEP, TEXT, Group, fail_on_option, kind_option, prompt_option, session_option
from driftctl.cli.invocation import Invocation
from driftctl.drift import findings
from driftctl.history.prompt_changes import prompt_named
from driftctl.model.findings import Kind
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.findings import drift_document, show_drift


@click.group(
    cls=Group,
    invoke_without_command=True,
    examples=["driftctl drift", "driftctl drift --kind file-reverted --fail-on warning"],
)
@click.option("--all", "everything", is_flag=True, help="List every finding, in any state.")
@session_option
@prompt_option("Show only the findings of this prompt.")
@kind_option("Show only this kind of finding. The option may be repeated.")
@fail_on_option()
def drift(
    app: Invocation, everything: bool, session: int | None, prompt: str | None, kinds: list[Kind], fail_on: str | None
) -> None:
    """List sessions and open findings, with errors and warnings first."""
    context = click.get_current_context()
    if context.invoked_subcommand:
        if everything or session is not None or prompt is not None or kinds or fail_on:
            context.fail(f"Put the options after `{context.invoked_subcommand}`.")
        return
    with app.project() as project:
        record = None if prompt is None else prompt_named(project, prompt)
        result = findings.summarize_drift(
            project, everything=everything, session=session, prompt=record, kinds=kinds, brief=not app.json
        )
    app.fail_on(fail_on, result.open)
    app.report(lambda: drift_document(result), lambda terminal: show_drift(terminal, result, everything=everything))


@drift.command(examples=["driftctl drift tree", "driftctl drift tree --patch 5 > detour.patch"])
@click.option("--all", "everything", is_flag=True, help="Include the steps that had an earlier goal.")
@session_option
@prompt_option("Show only the steps of this prompt.")
@click.option("--no-fold", is_flag=True, help="Show every step on its own line, even in a long tree.")
@click.option("--patch", type=STEP, help="Print the off-goal branch that contains this step, as one patch.")
def tree(
    app: Invocation, everything: bool, session: int | None, prompt: str | None, no_fold: bool, patch: str | None
) -> None:
    """Draw the prompts and their steps as a tree, with each step's distance from what was asked for.

    Distance runs from 0, on goal, to 100. On-goal work is the trunk, work that nothing asked for branches from it, and
    a step is crossed out when none of its work is left.
    """
    if patch is not None:
        _print_detour(app, patch)
        return
    from driftctl.drift.tree import build_goal_tree
    from driftctl.views.tree import MAX_TERMINAL_ROWS, show_tree

    with app.project() as project:
        record = None if prompt is None else prompt_named(project, prompt)
        brief = app.terminal.is_interactive and not app.json
        result = build_goal_tree(project, session=session, prompt=record, everything=everything, brief=brief)
    limit = MAX_TERMINAL_ROWS if app.terminal.is_interactive and not everything else None
    app.report(lambda: json.tree(result), lambda terminal: show_tree(terminal, result, limit=limit, fold=not no_fold))


def _print_detour(app: Invocation, step: str) -> None:
    from driftctl.history.branch_patch import extract_branch_patch
    from driftctl.views.diff import branch_patch_document, show_branch_patch

    with app.project() as project:
        detour = extract_branch_patch(project, step)
    app.report(lambda: branch_patch_document(detour), lambda terminal: show_branch_patch(terminal, detour))


@drift.command(examples=["driftctl drift dismiss 3fa9c1", "driftctl drift dismiss --kind work-deleted --before 20"])
@click.argument("ids", metavar="[ID]...", type=TEXT, nargs=-1)
@kind_option("Dismiss every open finding of this kind.")
@click.option("--before", type=STEP, help="Dismiss every open finding before this step.")
@click.option("--undo", is_flag=True, help="Take back the dismissal of the chosen findings instead.")
def dismiss(app: Invocation, ids: list[str], kinds: list[Kind], before: str | None, undo: bool) -> None:
    """Dismiss findings, so that they are no longer listed.

    A prefix of an ID is enough. If IDs and options are given together, a finding must match all of them.
    """
    if not (ids or kinds or before):
        raise click.UsageError("Choose the findings with an ID, --kind or --before.")
    with app.project() as project:
        chosen = findings.set_dismissed(project, ids, kinds, before, undo=undo)
    document = {"findings": [json.finding(finding) for finding in chosen]}
    verb = "Took back the dismissal of" if undo else "Dismissed"
    app.report_line(document, f"{verb} {counted(len(chosen), 'finding')}.")
