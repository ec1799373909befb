"""Amounts of money and tokens, as they are shown everywhere."""

from driftctl.model.prompts import Spend
from driftctl.text.phrases import counted, shortened


def money(usd: float | None) -> str:
    if usd is None:
        return ""
    return f"${usd:,.2f}" if usd >= 0.095 or round(usd, 2) == usd else f"${usd:.3f}" if usd >= 0.001 else "<$0.001"


def short_cost(spend: Spend) -> str:
    """Return the cost for a column. A plus sign marks one that leaves out tokens without a price."""
    if not spend.unpriced_tokens:
        return money(spend.usd)
    return f"{money(spend.priced_usd)}+" if spend.priced_usd else counted(spend.unpriced_tokens, "token")


def full_cost(spend: Spend) -> str:
    dollars = money(spend.priced_usd) + "+" * bool(spend.priced_usd is not None and spend.unpriced_tokens)
    return ", ".join(filter(None, (dollars, "" if spend.tokens is None else counted(spend.tokens, "token"))))


def missing_price(spend: Spend) -> str:
    """Explain why a cost is missing or incomplete. Return nothing if it is neither."""
    if not spend.unpriced_tokens:
        return ""
    models = f" of {shortened(', '.join(spend.unpriced_models), 100)}" if spend.unpriced_models else ""
    return f"No price is known for {counted(spend.unpriced_tokens, 'token')}{models}. Set prices in prices.models."
