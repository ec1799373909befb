"""What `status` says about alerts and export."""

from driftctl.journal.events import Journal
from driftctl.model.settings import Settings
from driftctl.workflows.outbound import alerts, export, outbox


def troubles(journal: Journal, settings: Settings) -> list[str]:
    """An export that was asked for by hand has already said how it went."""
    found = alerts.troubles(outbox.letters(journal.db), settings)
    if settings.export_auto and (cause := export.trouble(journal)):
        found.append(f"The last export failed. {cause}. `driftctl export --pending` shows what waits.")
    return found
