import click

from driftctl.cli.base import STEP, Command, prompt_option
from driftctl.cli.invocation import Invocation
from driftctl.history.diff import Comparison, Diff, PromptDiff
from driftctl.history.prompt_changes import prompt_in_step_name
from driftctl.views.diff import diff_document, show_functions, show_patches, show_stats
from driftctl.views.terminal import Terminal


class _DiffCommand(Command):
    """Splits steps from paths at `--`, whose position click does not keep."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["paths"] = args[split + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "[A [B]]", "[-- PATH...]"]


@click.command(
    cls=_DiffCommand,
    examples=[
        "driftctl diff --prompt last",
        "driftctl diff 2 14 -- src/rates.py",
        "driftctl diff last now --functions",
    ],
)
@click.argument("steps", type=STEP, nargs=-1)
@prompt_option("Show the net change of this prompt's own steps.")
@click.option("--stat", is_flag=True, help="Count the lines added and removed in each file.")
@click.option("--functions", is_flag=True, help="List the functions added, removed, modified, renamed and moved.")
def diff_command(
    app: Invocation, steps: list[str], prompt: str | None, stat: bool, functions: bool, paths: list[str]
) -> None:
    """Show what a prompt or a step changed, or compare two steps.

    A is `last` by default. Either may be `now`, the files on disk. The output is a patch that `git apply` takes.
    """
    if prompt is not None:
        paths, steps = [*steps, *paths], []
    elif len(steps) == 1:
        prompt = prompt_in_step_name(steps[0])
    if len(steps) > 2:
        raise click.UsageError("Give at most two steps. Paths go after `--`.")

    def show(terminal: Terminal) -> None:
        if stat:
            show_stats(terminal, comparison.stats())
        if functions:
            show_functions(terminal, comparison.functions())
        if not stat and not functions:
            show_patches(terminal, comparison.patches())

    first, second = steps[0] if steps else "last", steps[1] if len(steps) == 2 else None
    with app.project() as project:
        comparison: Diff
        if prompt is None:
            comparison = Comparison(project, first, second, app.paths(paths))
        else:
            comparison = PromptDiff(project, prompt, app.paths(paths))
        app.report(lambda: diff_document(comparison, patch=not (stat or functions), functions=functions), show)
