from pathlib import Path

import click
from click.core import ParameterSource

from driftctl.cli.base import COUNT, PATH, TEXT, Command
from driftctl.cli.invocation import Invocation
from driftctl.system.errors import DriftError
from driftctl.transcripts.clients import CLIENTS


@click.command(
    cls=Command,
    examples=[
        "driftctl replay --agent claude-code --agent codex",
        "driftctl replay --transcript ~/Downloads/*.jsonl",
        "driftctl replay v2.0..main --max 0 --store ../history",
    ],
)
@click.argument("arguments", type=PATH, metavar="[RANGE]", nargs=-1)
@click.option(
    "--agent",
    "agents",
    type=click.Choice(CLIENTS),
    multiple=True,
    help="Replay the sessions of this project that the client has saved.",
)
@click.option("--transcript", "files", type=PATH, metavar="FILE...", multiple=True, help="Replay these transcripts.")
@click.option(
    "--recorded-in",
    type=TEXT,
    metavar="DIR",
    multiple=True,
    help="Say where the project was when a transcript was recorded, if its files do not show that.",
)
@click.option("--max", "limit", type=COUNT, default=200, metavar="N", help="Replay only the latest N commits.")
def replay_command(
    app: Invocation,
    arguments: tuple[str, ...],
    agents: tuple[str, ...],
    files: tuple[str, ...],
    recorded_in: tuple[str, ...],
    limit: int,
) -> None:
    """Turn past agent sessions, or git history, into steps.

    With --agent or --transcript, each edit becomes a step, on top of the commit that its session began on. Nothing in
    a transcript is run, and the project is not changed.

    Otherwise each first-parent commit of RANGE becomes a step, and the oldest is the baseline. --max is 200 by default,
    and 0 means all. This also works on a bare repository.

    The steps go into a separate store, so the project's own is never touched. The output gives the --store that opens
    it. The next replay replaces it.
    """
    has_limit = click.get_current_context().get_parameter_source("limit") is ParameterSource.COMMANDLINE
    if not agents and not files:
        if recorded_in or arguments[1:]:
            raise click.UsageError("Give one RANGE of commits, or name sessions with --agent or --transcript.")
        _replay_commits(app, arguments[0] if arguments else "HEAD", limit)
    elif (arguments and not files) or has_limit:
        raise click.UsageError("RANGE and --max choose commits, so they do not go with --agent or --transcript.")
    else:
        _replay_sessions(app, agents, [Path(it) for it in (*files, *arguments)], recorded_in)


def _replay_commits(app: Invocation, revisions: str, limit: int) -> None:
    from driftctl.replay.commits import replay_commits
    from driftctl.views.replay import replay_document, show_replay

    result = replay_commits(app.location, revisions, limit, app.configuration.settings, app.terminal)
    app.report(lambda: replay_document(result), lambda terminal: show_replay(terminal, result))


def _replay_sessions(app: Invocation, agents: tuple[str, ...], named: list[Path], recorded_in: tuple[str, ...]) -> None:
    from driftctl.agents.saved_sessions import client_folder, saved_sessions
    from driftctl.replay.sessions import replay_sessions
    from driftctl.views.session_replay import session_replay_document, show_session_replay
    from driftctl.worktree.git.past_states import checkouts

    settings, found = app.configuration.settings, []
    folders = [*checkouts(app.location.root), *map(Path, recorded_in)]
    for agent in dict.fromkeys(agents):
        found += saved_sessions(agent, folders, settings.limits_transcript_line)
    if not named and not found:
        searched = " or ".join(str(client_folder(it)) for it in dict.fromkeys(agents))
        raise DriftError(
            f"No session of {app.location.root} is saved in {searched}.\n"
            "If the project has moved, give its old folder with --recorded-in. Or name files with --transcript."
        )
    result = replay_sessions(app.location, named, found, recorded_in, settings, app.terminal)
    app.report(lambda: session_replay_document(result), lambda terminal: show_session_replay(terminal, result))
