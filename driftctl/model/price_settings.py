"""Settings for reading transcripts, and for what tokens cost."""

from driftctl.model.forms import MIB, Form, personal

TRANSCRIPT_LINE = 32 * MIB


class PriceSettings:
    limits_transcript_line: int = personal(Form.SIZE, TRANSCRIPT_LINE, "The longest line read from a transcript")
    prices_models: tuple[str, ...] = personal(Form.PRICES, (), "Dollars per million tokens: MODEL input=3 output=15")
