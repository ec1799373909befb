import click

from driftctl.cli.base import SINCE, TEXT, Command, session_option
from driftctl.cli.invocation import Invocation
from driftctl.history.prompt_changes import PROMPT_NAME
from driftctl.history.prompts import DEFAULT_LIMIT, PromptFilter, describe_prompt, list_prompts
from driftctl.views import prompts


@click.command(
    cls=Command, examples=["driftctl prompts", "driftctl prompts 12", "driftctl prompts --since today src/rates.py"]
)
@click.argument("name", metavar="[N | PATH]", required=False)
@click.option("-n", "--max", "limit", type=click.IntRange(1), metavar="N", help="List the latest N. The default is 20.")
@click.option("--since", type=SINCE, help="List all prompts since this time: today, 2h or a date.")
@session_option
@click.option("--grep", "text", type=TEXT, help="List only the prompts that contain this text, in any case.")
def prompts_command(
    app: Invocation, name: str | None, limit: int | None, since: float | None, session: int | None, text: str | None
) -> None:
    """List what was asked, with each prompt's changes, checks and cost.

    With a number, `last` or `last~K`, show that prompt in full. With a PATH, list the prompts that changed it. Write a
    file whose name is a number as ./12.
    """
    with app.project() as project:
        if name is not None and PROMPT_NAME.fullmatch(name):
            if any(it is not None for it in (limit, since, session, text)):
                raise click.UsageError("The options filter the list, and cannot be given with one prompt.")
            detail, options = describe_prompt(project, name), app.location.store_option
            app.report(
                lambda: prompts.detail_document(detail),
                lambda it: prompts.show_detail(it, detail, options, can_undo=not project.is_replay),
            )
            return
        wanted = PromptFilter(since, session, text, None if name is None else app.location.path(name))
        listed = list_prompts(project, wanted, limit or (DEFAULT_LIMIT if since is None and session is None else None))
    app.report(lambda: prompts.list_document(listed), lambda terminal: prompts.show_list(terminal, listed))
