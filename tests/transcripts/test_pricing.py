import json

import genai_prices
import pytest

from driftctl.config.value_types import parse_price
from driftctl.model.calls import Usage
from driftctl.transcripts.pricing import Prices
from tests.transcripts.lines import session

MILLION = 1_000_000


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-opus-4-5-20251101", "gpt-5.5", "gemini-2.5-pro"])
@pytest.mark.parametrize("fresh", [1000, 199_400, 199_401, 500_000])
def test_bundled_rates_give_the_same_cost_as_the_library(model, fresh):
    library_usage = genai_prices.Usage(
        input_tokens=fresh + 600,
        output_tokens=50,
        cache_read_tokens=300,
        cache_write_tokens=300,
        cache_write_1h_tokens=100,
    )
    expected = float(genai_prices.calc_price(library_usage, model).total_price)
    assert Prices().cost(Usage("r", model, fresh, 50, 300, 200, 100)) == pytest.approx(expected)


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4.5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"])
def test_a_model_as_a_gateway_names_it(model):
    assert 15 <= Prices().cost(Usage("r", model, output=MILLION)) < 17


@pytest.mark.parametrize(
    ("model", "listed_as"),
    [
        ("claude-haiku-4-5@20251001", "claude-haiku-4-5"),
        ("claude-opus-4@20250514", "claude-opus-4-0"),
        ("vertex_ai/claude-opus-4-1@20250805", "claude-opus-4-1"),
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet"),
        ("claude-opus-4-6@default[1m]", "claude-opus-4-6"),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
        ("openrouter/anthropic/claude-haiku-4.5", "claude-haiku-4-5"),
    ],
)
def test_a_cloud_id_has_the_price_of_its_model(model, listed_as):
    assert Prices().cost(Usage("r", model, 100, 10)) == Prices().cost(Usage("r", listed_as, 100, 10)) > 0


def test_a_tier_has_its_own_price_or_none():
    def cost(model, tier, *overrides):
        return Prices(overrides).cost(Usage("r", model, output=MILLION, tier=tier))

    assert cost("gpt-5.5", "flex") < cost("gpt-5.5", "") < cost("gpt-5.5", "priority")
    assert cost("claude-opus-4-6", "batch") == cost("claude-opus-4-6", "") / 2
    assert cost("claude-haiku-4-5", "fast") is cost("anthropic/claude-haiku-4.5-fast", "") is None
    assert cost("deepseek/deepseek-chat-v3.1:free", "") in (None, 0)
    assert cost("mine", "fast", "mine input=1 output=1") is None
    assert cost("mine", "fast", "mine input=1 output=1", "mine+fast input=6 output=6") == 6


@pytest.mark.parametrize("model", ["fake-1", None, "deepseek-r1:8b", "ollama/deepseek-r1"])
def test_an_unknown_model_makes_its_cost_and_the_total_unknown(model):
    unknown, known = Usage("a", model, 10), Usage("b", "gpt-5.5", 10)
    assert Prices().cost(unknown) is Prices().spend([known, unknown]).usd is Prices().spend([]).usd is None


def test_the_users_price_then_the_clients_then_the_bundled_one():
    prices = Prices(["Mine-*[1m] input=2 output=10 cache_write=4", "local input=0 output=0"])
    assert prices.cost(Usage("r", "mine-7[1m]", *[MILLION] * 5, usd=1.0)) == 2 + 10 + 2 + 4 + 4
    assert prices.spend([Usage("r", "local", 10)]).usd == 0
    assert prices.cost(Usage("r", "gpt-5.5", 10, usd=1.0)) == 1.0


def test_a_sum_of_replies_is_not_one_long_prompt():
    assert Prices().cost(Usage("r", "claude-sonnet-4-5", MILLION, is_sum=True)) == 3


def test_cached_rates_are_used_until_they_are_old_or_damaged():
    replies = [Usage("a", "gpt-5.5", 10), Usage("b", "fake-1", 10)]
    first = Prices()
    costs = list(map(first.cost, replies))
    saved = json.loads(json.dumps(first.cache))
    for cache, changes in ((saved, False), (saved | {"gpt-5.5": {"at": 0, "tiers": []}}, True), ({"fake-1": 7}, True)):
        prices = Prices((), cache)
        assert (list(map(prices.cost, replies)), prices.cache_changed) == (costs, changes)


@pytest.mark.parametrize("text", ["", "m", "m input=1", "m input=1 output=nan", "m input=-1 output=1", "m 1 2"])
def test_an_invalid_price_is_rejected(text):
    with pytest.raises(ValueError):
        parse_price(text)


def test_a_users_price_gives_the_clients_own_total(project):
    project.ctl("config", "set", "prices.models", "claude-opus-5-6 input=4 output=20 cache_read=0.2 cache_write=5")
    runs = project.json("audit", session("claude-code"))["runs"]
    own_figure = 0.113184
    assert sum(run["cost_usd"] for run in runs) == pytest.approx(own_figure)
