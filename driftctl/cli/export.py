import click

from driftctl.cli.base import Command, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.notify.otel import export as workflow
from driftctl.system.errors import DriftError
from driftctl.system.extras import require
from driftctl.views.notify import pending_document, sent_document, show_pending, show_sent


@click.command(
    cls=Command,
    examples=["OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 driftctl export", "driftctl export --pending"],
)
@click.option("--test", "is_test", is_flag=True, help="Send one test span and one counter, and nothing of the project.")
@click.option("--pending", is_flag=True, help="Say what is waiting, and send nothing.")
@click.option("--courier", is_flag=True, hidden=True)
@with_invocation
def export(app: Invocation, is_test: bool, pending: bool, courier: bool) -> None:
    """Send new runs, calls and counters to an OpenTelemetry receiver.

    The standard OTEL_* variables say where. Commands, paths and prompts are left out unless export.content is set. What
    cannot be sent waits for the next export. With export.auto, this happens in the background while agents work. It
    needs the `otel` extra.
    """
    if is_test and pending:
        raise click.UsageError("Give --test or --pending, not both.")
    settings = app.configuration.settings
    if courier:
        workflow.keep_sending(app.location, _require)
    elif pending:
        waiting = workflow.pending(app.location, settings)
        app.report(lambda: pending_document(waiting), lambda terminal: show_pending(terminal, waiting))
    else:
        _require()
        sent = workflow.send_trial(settings) if is_test else workflow.send(app.location, settings)
        app.exit_status = DriftError.exit_status if sent.failures else 0
        app.report(lambda: sent_document(sent), lambda terminal: show_sent(terminal, sent))


def _require() -> None:
    for module in ("opentelemetry.sdk.trace", "opentelemetry.exporter.otlp.proto.http"):
        require("otel", module, "Export")
