import click

from driftctl.cli.base import Command
from driftctl.cli.invocation import Invocation
from driftctl.notify.alerts import delivery
from driftctl.system.errors import DriftError
from driftctl.system.extras import require
from driftctl.views.notify import alerts_document, outcomes_document, show_alerts, show_outcomes


@click.command(cls=Command, examples=["driftctl alerts --test", "driftctl alerts"])
@click.option("--test", "is_test", is_flag=True, help="Send a test alert to each receiver.")
@click.option("--send", is_flag=True, help="Retry unsent alerts now.")
@click.option("--courier", "in_background", is_flag=True, hidden=True)
def alerts_command(app: Invocation, is_test: bool, send: bool, in_background: bool) -> None:
    """Show where alerts are sent, and whether any have failed.

    Loops, stops and costly findings are sent in the background to Slack, Teams, ntfy, a webhook or any other service
    that apprise supports. Turn this on with `driftctl config set alerts.urls URL`. It needs the `alerts` extra.
    """
    if is_test and send:
        raise click.UsageError("Give --test or --send, not both.")
    if in_background:
        delivery.send_in_background(app.location, _load_sender)
    elif is_test or send:
        send_alerts = delivery.send_test if is_test else delivery.send_now
        outcomes = send_alerts(app.location, app.configuration.settings, _load_sender)
        app.exit_status = DriftError.exit_status if any(outcome.failure for outcome in outcomes) else 0
        app.report(lambda: outcomes_document(outcomes), lambda terminal: show_outcomes(terminal, outcomes))
    else:
        status = delivery.alert_status(app.location, app.configuration.settings)
        app.report(lambda: alerts_document(status), lambda terminal: show_alerts(terminal, status))
        if status.receivers:
            _require_apprise()


def _require_apprise() -> None:
    require("alerts", "apprise", "Sending alerts")


def _load_sender() -> delivery.Send:
    _require_apprise()
    from driftctl.notify.alerts.apprise_client import send

    return send
