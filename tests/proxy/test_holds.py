"""A proxied run at its budget: where it is held, how it is listed, and what is left of the answer."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.proxied import CHAT, MESSAGES, PATHS, History, raw_reply, turn, whole
from tests.sandbox import wait_until

PLAN = "Implement the following plan:\n\n# Export invoices\n\nFirst the model, then the view."


@pytest.fixture
def project(proxy):
    proxy.project.ctl("config", "set", "guard.budget", 2)
    proxy.project.step()
    yield proxy.project
    (proxy.project.store / "watched").unlink(missing_ok=True)


def send(proxy, history, task, **fields):
    reply = proxy.send(history.path, history.body(**fields), {"X-Driftctl-Task": task})
    return reply.status, reply.read().decode()


def use_budget(proxy, upstream, history, task):
    for n in range(2):
        upstream.script.append(reply := turn(shell=f"echo {n}"))
        assert send(proxy, history, task)[0] == 200
        history.add(reply)
    return history


def listed(project, task):
    brake = project.json("guard")["brake"]
    return {key: found[0] for key in ("running", "stops") if (found := [it for it in brake[key] if it["task"] == task])}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_the_call_past_the_budget_never_reaches_the_agent(proxy, upstream, project, path, stream):
    task = f"{path} {stream}"
    history = use_budget(proxy, upstream, History(path, PLAN), task)
    upstream.script.append(turn(shell="echo third"))
    status, body = send(proxy, history, task, stream=stream)
    assert status == 429 and "echo third" not in body
    assert json.loads(body)["error"]["message"].endswith('("Export invoices").')
    assert send(proxy, history, task, stream=stream)[0] == 429 and len(upstream.seen) == 3
    stop = listed(project, task)["stops"]
    assert (stop["calls"], stop["prompt_title"]) == (2, "Export invoices")
    project.write({"total.py": f"TOTAL = {task!r}\n"})
    history.ask("Go on")
    assert send(proxy, history, task)[0] == 200
    assert project.json("log")["steps"][-1]["actor"] == "user"


def test_a_run_may_use_its_whole_budget_and_then_answer(proxy, upstream, project):
    history = use_budget(proxy, upstream, History(MESSAGES), "just enough")
    status, body = send(proxy, history, "just enough", stream=True)
    assert status == 200 and "message_stop" in body
    assert not listed(project, "just enough")


def test_parallel_calls_cannot_exceed_the_budget(proxy, upstream, project):
    reply = whole(CHAT, turn(shell="ls"))
    calls = reply["choices"][0]["message"]["tool_calls"]
    calls += [calls[0] | {"id": f"call_parallel_{n}"} for n in range(2)]
    upstream.script.append(raw_reply(json.dumps(reply).encode(), "Content-Type: application/json"))
    assert send(proxy, History(CHAT), "parallel")[0] == 429


def test_a_held_run_is_running_and_its_answer_is_kept(proxy, upstream, project):
    history = use_budget(proxy, upstream, History(CHAT, PLAN), "approved")
    upstream.script.append(turn(shell="echo third"))
    (project.store / "watched").touch()
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(send, proxy, history, "approved")
        held = proxy.held()
        ((state, run),) = listed(project, "approved").items()
        assert (state, run["held"], run["stopped"], run["length"]) == ("running", True, False, 2)
        (elsewhere := project.base / "other" / project.root.name).mkdir(parents=True)
        answer = json.loads(project.ctl("approve", held, "--json", cwd=elsewhere).stdout)["held"]
        assert (answer["project"], answer["prompt_text"]) == (str(project.root), "Export invoices")
        assert "echo third" in asking.result()[1]
    hold = wait_until(lambda: [it for it in project.json("guard")["brake"]["holds"] if it["id"] == held])[0]
    assert (hold["state"], hold["prompt"], hold["run"]) == ("approved", run["prompt"], run["id"])
    assert project.findings("over-limit")[-1]["message"].endswith(f"Held call {held} was approved")
    assert f"Call {held} of prompt {run['prompt']} was approved" in project.error("deny", held)
    assert not listed(project, "approved")["running"]["held"]


def test_a_held_run_whose_client_hangs_up_is_a_stop_until_a_retry_is_approved(proxy, upstream, project):
    history = use_budget(proxy, upstream, History(CHAT), "impatient")
    upstream.script.append(turn(shell="echo third"))
    (project.store / "watched").touch()
    with socket.create_connection(("127.0.0.1", proxy.port)) as client:
        body = json.dumps(history.body())
        head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nX-Driftctl-Task: impatient\r\nContent-Length: {len(body)}"
        client.sendall(f"{head}\r\n\r\n{body}".encode())
        proxy.held()
    wait_until(lambda: list(listed(project, "impatient")) == ["stops"])
    assert project.json("guard")["brake"]["holds"][0]["state"] == "dropped"

    upstream.script.append(turn(shell="echo again"))
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(send, proxy, history, "impatient")
        project.ctl("approve", proxy.held())
        assert "echo again" in asking.result()[1]
    assert list(listed(project, "impatient")) == ["running"]


def test_three_signs_of_false_claims_stop_a_proxied_run(proxy, upstream, project):
    settings = {"guard.budget": 0, "guard.mode": "enforce", "guard.stagnation": "0.0001s"}
    for key, value in (settings | {"guard.claims_interval": "0.0001s"}).items():
        project.ctl("config", "set", key, value)
    history = History(CHAT)
    for n in range(8):
        claims = " ".join(f"I created `tax{n}{it}.py`." for it in "abcdefgh")
        upstream.script.append(reply := turn(f"{claims} Now updating total.py.", f"cat {n}"))
        if (answer := send(proxy, history, "invents"))[0] != 200:
            break
        history.add(reply, str(n))
    assert answer[0] == 429 and "loop_stopped" in answer[1] and "3 signs" in answer[1]
    history.ask("Try again")
    assert send(proxy, history, "invents")[0] == 200
