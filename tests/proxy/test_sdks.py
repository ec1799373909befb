"""The vendors' own SDKs, through the proxy."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftctl.storage import approvals
from driftctl.storage.location import Location
from tests.hooked import rows
from tests.proxied import CHAT, KEY, MESSAGES, MODEL, PATHS, PRICE, USAGE, History, events, raw_reply, turn
from tests.sandbox import wait_until


@pytest.fixture(scope="module")
def ask(running):
    """The reply's text. Both SDKs are left to retry, as they do by default."""
    import anthropic  # Here, so that collecting the tests does not pay for it.
    import openai

    url = running[0].url
    claude, gpt = anthropic.Anthropic(base_url=url, api_key=KEY), openai.OpenAI(base_url=f"{url}/v1", api_key=KEY)

    def ask(history, task, stream=False):
        body = history.body(stream=stream, extra_headers={"X-Driftctl-Task": task})
        if history.path == MESSAGES:
            reply = claude.messages.create(max_tokens=99, **body)
            parts = [getattr(it, "delta", None) for it in reply] if stream else reply.content
            return "".join(getattr(it, "text", "") for it in parts)
        if history.path == CHAT:
            reply = gpt.chat.completions.create(**body)
            parts = [it.choices[0].delta for it in reply if it.choices] if stream else [reply.choices[0].message]
            return "".join(it.content or "" for it in parts)
        reply = gpt.responses.create(**body)
        return (list(reply)[-1].response if stream else reply).output_text

    return ask


@pytest.fixture
def watched(proxy):
    project = proxy.project
    project.step()
    location = Location(project.root, project.store, False)
    approvals.record_heartbeat(location)
    yield location
    (project.store / "watched").unlink()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_a_run_is_recorded_with_its_request_step_call_and_cost(proxy, upstream, ask, path, stream):
    project, task, history = proxy.project, f"{path} {stream}", History(path)
    upstream.script += [first := turn("Writing.", "./write"), turn("Done.")]
    assert ask(history, task, stream) == "Writing."
    project.write({"total.py": f"TOTAL = {task!r}\n"})
    assert ask(history.add(first), task, stream) == "Done."

    run = f"SELECT client, calls, tokens FROM runs WHERE task = '{task}' AND ending = 'finished'"
    assert wait_until(lambda: rows(project, run)) == [("proxy", 1, 2 * sum(USAGE))]
    session, step = project.json("drift")["sessions"][-1], project.json("log")["steps"][-1]
    assert (session["task"], session["request"]) == (task, "Fix the total")
    assert (step["session"], step["actor"], step["cost_usd"]) == (session["session"], "agent", pytest.approx(PRICE))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_a_denied_call_surfaces_once_and_the_next_goes_through(proxy, upstream, ask, watched, path, stream):
    history, task = History(path).looping(), f"denied {path} {stream}"
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, history, task, stream)
        held = proxy.held()
        assert ask(History(path), "another task") == "Done."
        prompt = approvals.held_calls(watched)[0].prompt
        assert proxy.project.text("deny", held) == f"Call {held} of prompt {prompt} was denied.\n"
        error = asking.exception()
    assert (type(error).__name__, error.status_code) == ("RateLimitError", 429)
    assert error.body.get("error", error.body)["code"] == "loop_stopped" and "make build" in error.message
    assert f"The run is for prompt {prompt} (" in error.message and "Fix the total" in error.message
    assert len(upstream.seen) == 1
    assert ask(history, task, stream) == ask(history.looping(1), task, stream) == "Done."
    assert "No call" in proxy.project.error("approve", held)


def test_a_loop_is_held_as_it_forms_and_goes_on_once_approved(proxy, upstream, ask, watched):
    def work():
        history = History(CHAT)
        for command in ("ls", "make", "make", "make"):
            upstream.script.append(reply := turn(shell=command))
            ask(history, "approved")
            history.add(reply, "Nothing to be done")
            time.sleep(0.05)
        return ask(history, "approved")

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(work)
        held = proxy.held()
        assert len(upstream.seen) == 4
        assert approvals.held_calls(watched)[0].finding == proxy.project.findings("loop")[-1]["id"]
        assert proxy.project.json("approve", held)["held"]["state"] == "approved"
        assert asking.result() == "Done."
    assert not list((watched.store / "held").iterdir())


def test_at_its_budget_a_run_is_stopped_unless_someone_lets_it_go_on(proxy, upstream, ask, watched):
    def work(task, calls):
        history = History(CHAT)
        for n in range(calls + 1):
            upstream.script.append(reply := turn(shell=f"echo {n}") if n < calls else turn("Done."))
            ask(history, task)
            history.add(reply)
            time.sleep(0.05)

    proxy.project.ctl("config", "set", "guard.budget", 2)
    with ThreadPoolExecutor() as pool:
        working = pool.submit(work, "asked", 9)
        for verb, requests in (("approve", 3), ("deny", 5)):
            held = proxy.held()
            assert len(upstream.seen) == requests
            proxy.project.ctl(verb, held)
            wait_until(lambda: len(upstream.seen) > requests or working.done())  # noqa: B023
        assert working.exception().code == "limit_reached"
    upstream.script.clear()
    os.utime(watched.store / "watched", (0, 0))
    work("just enough", 2)
    with pytest.raises(Exception, match="reached its budget of 2 calls"):
        work("alone too long", 3)
    proxy.project.ctl("config", "unset", "guard.budget")
    assert rows(proxy.project, "SELECT task FROM runs WHERE ending = 'stopped'") == [("asked",), ("alone too long",)]


def test_with_nobody_watching_a_loop_is_reported_and_not_held(proxy, upstream, ask):
    before = len(proxy.printed())
    assert ask(History(MESSAGES).looping(), "alone") == "Done."
    assert [it["findings"][0]["kind"] for it in proxy.printed()[before:]] == ["loop"]


@pytest.mark.parametrize("path", [MESSAGES, CHAT])
def test_in_enforce_mode_reasoning_that_never_ends_is_cut_off(proxy, upstream, ask, path):
    def circle(handler):
        pieces = events(path, turn("Done.", thinking=["Wait, let me check the total once more.\n"] * 2000))
        handler.stream(time.sleep(0.01) or it for it in pieces)

    proxy.project.ctl("guard", "mode", "enforce")
    upstream.script.append(circle)
    with pytest.raises(Exception, match="The run is stopped: reasoning"):
        ask(History(path), f"circling {path}", stream=True)
    proxy.project.ctl("guard", "mode", "hint")
    assert proxy.project.findings("thinking-loop")


@pytest.mark.parametrize("history", [{"input": "Fix the total"}, {"previous_response_id": "resp_1"}])
def test_a_compaction_is_charged_and_starts_no_run(proxy, upstream, history):
    def spend():
        status = proxy.project.json("status")
        return status["tokens"] or 0, status["cost_usd"] or 0

    proxy.project.ctl("snapshot")
    (tokens, usd), runs = spend(), rows(proxy.project, "SELECT task FROM runs")
    usage = {"input_tokens": 90_000, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 500}
    upstream.script.append(
        raw_reply(
            json.dumps({"object": "response.compaction", "usage": usage}).encode(), "Content-Type: application/json"
        )
    )
    assert json.load(proxy.send("/v1/responses/compact", {"model": MODEL, **history}))["usage"] == usage
    wait_until(lambda: spend()[0] == tokens + 90_500)
    assert spend()[1] > usd and rows(proxy.project, "SELECT task FROM runs") == runs
