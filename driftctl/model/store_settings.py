"""Settings for how much history is kept."""

from driftctl.model.forms import DAY, Form, personal


class StoreSettings:
    retention_age: float = personal(Form.DURATION, 30.0 * DAY, "How long a step is kept after the next one is made")
    retention_steps: int = personal(Form.COUNT, 1000, "How many of the latest steps are kept, however old they are")
