"""Replies for which the server made several model calls, or used a tier with its own price."""

import json

import pytest

from driftctl.model.calls import Usage
from driftctl.transcripts import tail
from driftctl.transcripts.entries import max_usage
from driftctl.transcripts.llm_api.protocols import ApiProtocol
from driftctl.transcripts.llm_api.responses import ReplyReader
from driftctl.transcripts.llm_api.usage import reply_usage
from driftctl.transcripts.pricing import Prices
from tests.transcripts.lines import jsonl, read, user

PRICES = ["small input=1 output=10", "small+fast input=2 output=20", "large input=5 output=50"]


def counts(given, output, **more):
    return {"input_tokens": given, "output_tokens": output, **more}


OWN = counts(23_000, 1_000, type="message")
COMPACTION = counts(180_000, 3_500, type="compaction")
ADVISOR = counts(100_000, 4_000, type="advisor_message", model="large")


def message(*iterations, model="small", **usage):
    usage = counts(23_000, 1_000, iterations=list(iterations)) | usage
    return {"id": "m", "role": "assistant", "model": model, "content": "ok", "usage": usage}


def line(*iterations, **usage):
    return {"type": "assistant", "message": message(*iterations, **usage)}


def spend(usage):
    return usage.tokens, round(Prices(PRICES).cost(usage), 6)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (message(), (24_000, 0.033)),
        (message(OWN), (24_000, 0.033)),
        (message(COMPACTION, OWN), (207_500, 0.248)),
        (message(COMPACTION), (207_500, 0.248)),
        (message(OWN, ADVISOR, OWN, **counts(46_000, 2_000)), (152_000, 0.766)),
        (message(OWN, OWN | {"type": "fallback_message", "model": "large"}), (48_000, 0.198)),
        (message(COMPACTION, OWN, ADVISOR, speed="fast"), (311_500, 1.196)),
        (message(7, {}, speed=[], service_tier="standard", inference_geo="not_available"), (24_000, 0.033)),
    ],
)
def test_each_iteration_counts_once_at_its_own_price(reply, expected):
    assert spend(reply_usage([reply])) == expected


def test_two_short_prompts_are_not_priced_as_one_long_one():
    half = counts(150_000, 0, type="message")
    usage = reply_usage([message(half, half, model="claude-sonnet-4-5", **counts(300_000, 0))])
    assert Prices().cost(usage) == pytest.approx(0.9)


def test_a_stream_gives_the_tier_first_and_the_iterations_last():
    start = {"type": "message_start", "message": message(**counts(180_000, 1), speed="fast")}
    end = {"type": "message_delta", "usage": {"output_tokens": 1_000, "iterations": [COMPACTION, OWN]}}
    reader = ReplyReader(ApiProtocol.MESSAGES, is_stream=True)
    reader.feed("".join(f"data: {json.dumps(it)}\n\n" for it in (start, end)).encode())
    assert spend(reader.finish().usage) == (207_500, 0.496)


@pytest.mark.parametrize("usage", [{"prompt_tokens": 5}, {"input_tokens": 5, "input_tokens_details": {}}])
def test_openai_names_the_tier_beside_the_usage(usage):
    reader = ReplyReader(ApiProtocol.RESPONSES, is_stream=False)
    reader.feed(json.dumps({"model": "m", "service_tier": "flex", "usage": usage}).encode())
    assert reader.finish().usage == Usage("", "m", 5, tier="flex")


def test_a_reply_that_is_written_again_as_it_grows_counts_once(tmp_path):
    lines = [line(output_tokens=1), line(OWN, ADVISOR), line(OWN, ADVISOR, OWN, output_tokens=2_000), line()]
    (run,) = read(tmp_path, user("go"), *lines)
    assert [spend(it) for it in run.usage] == [(152_000, 0.766)]


def test_an_advisor_in_the_clients_own_total_is_not_added_again(tmp_path):
    models = {"small": {"inputTokens": 23_000}, "large": {"inputTokens": 100_007}}
    path = tmp_path / "session.jsonl"
    path.write_text(jsonl(line(OWN, ADVISOR), line(OWN, ADVISOR), {"type": "cost-state", "modelUsage": models}))
    assert [it.tokens for it in tail.follow("claude-code", str(path), None, 1 << 20).usage] == [128_000, 7]


def test_a_copy_of_a_stored_reply_adds_nothing():
    usage = reply_usage([message(COMPACTION, OWN, speed="fast")])
    for fields in (usage[1:], ["small", 23_000, 1_000, 0, 0, 0, None, False]):
        stored = Usage.from_stored("m", json.loads(json.dumps(fields)))
        assert max_usage(usage, stored) == stored == Usage.from_stored("m", json.loads(json.dumps(stored[1:])))
    assert spend(stored) == (24_000, 0.033)


def test_audit_names_what_has_no_price(project, tmp_path):
    read(tmp_path, user("go"), line(OWN, ADVISOR, model="claude-haiku-4-5"))
    text = project.text("audit", tmp_path / "made.jsonl")
    assert "128,000 tokens · no price" in text and "128,000 tokens of large." in text and "prices.models" in text
