import click

from driftctl.cli.base import Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.notify.alerts import delivery as workflow
from driftctl.system.errors import DriftError
from driftctl.system.extras import require
from driftctl.views.notify import alerts_document, outcomes_document, show_alerts, show_outcomes


@click.command(cls=Command, examples=["driftctl alerts --test", "driftctl alerts"])
@click.option("--test", "is_test", is_flag=True, help="Send a test alert to each receiver.")
@click.option("--send", is_flag=True, help="Try again now whatever could not be sent.")
@click.option("--courier", is_flag=True, hidden=True)
@with_invocation
def alerts(app: Invocation, is_test: bool, send: bool, courier: bool) -> None:
    """Say where alerts go, and whether any have failed.

    Loops, stops and costly findings are sent in the background to Slack, Teams, ntfy, a webhook or any other service
    that apprise knows. Switch that on with `driftctl config set alerts.urls URL`. It needs the `alerts` extra.
    """
    if is_test and send:
        raise click.UsageError("Give --test or --send, not both.")
    if courier:
        workflow.deliver(app.location, _load)
    elif is_test or send:
        outcomes = (workflow.send_trial if is_test else workflow.send_now)(
            app.location, app.configuration.settings, _load
        )
        app.exit_status = DriftError.exit_status if any(outcome.failure for outcome in outcomes) else 0
        app.report(lambda: outcomes_document(outcomes), lambda terminal: show_outcomes(terminal, outcomes))
    else:
        standing = workflow.standing(app.location, app.configuration.settings)
        app.report(lambda: alerts_document(standing), lambda terminal: show_alerts(terminal, standing))
        if standing.receivers:
            _require()


def _require() -> None:
    require("alerts", "apprise", "Sending alerts")


def _load() -> workflow.Send:
    _require()
    from driftctl.notify.alerts.apprise_client import send

    return send
