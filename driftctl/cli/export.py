import click

from driftctl.cli.base import Command
from driftctl.cli.invocation import Invocation
from driftctl.notify.otel import export
from driftctl.system.errors import DriftError
from driftctl.system.extras import require
from driftctl.views.notify import pending_document, sent_document, show_pending, show_sent


@click.command(
    cls=Command,
    examples=["OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 driftctl export", "driftctl export --pending"],
)
@click.option("--test", "is_test", is_flag=True, help="Send one test span and one counter, with no project data.")
@click.option("--pending", is_flag=True, help="Show what is waiting to be sent, without sending it.")
@click.option("--courier", "in_background", is_flag=True, hidden=True)
def export_command(app: Invocation, is_test: bool, pending: bool, in_background: bool) -> None:
    """Send new runs, calls and counters to an OpenTelemetry receiver.

    The standard OTEL_* variables set the receiver. Commands, paths and prompts are left out unless export.content is
    set. Data that the receiver rejects is dropped, and the rest is retried at the next export. With export.auto,
    exports run in the background while agents work. It needs the `otel` extra.
    """
    if is_test and pending:
        raise click.UsageError("Give --test or --pending, not both.")
    settings = app.configuration.settings
    if in_background:
        export.export_in_background(app.location, _require_otel)
    elif pending:
        waiting = export.pending(app.location, settings)
        app.report(lambda: pending_document(waiting), lambda terminal: show_pending(terminal, waiting))
    else:
        _require_otel()
        sent = export.send_test(settings) if is_test else export.send(app.location, settings)
        app.exit_status = DriftError.exit_status if sent.failures or sent.loss else 0
        app.report(lambda: sent_document(sent), lambda terminal: show_sent(terminal, sent))


def _require_otel() -> None:
    for module in ("opentelemetry.sdk.trace", "opentelemetry.exporter.otlp.proto.http"):
        require("otel", module, "Export")
