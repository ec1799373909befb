"""Alerts, from what an agent does to what a receiver gets."""

import json
import os
import re
import socket
import stat
import sys
from contextlib import closing
from unittest import mock

import apprise  # noqa: F401 (Loaded once, for the forked processes.)
import pytest
import requests.adapters

import driftctl
from driftctl.model.llm_messages import HoldReason
from driftctl.notify import background, trigger
from driftctl.notify.alerts import outbox
from driftctl.storage.approvals import Hold, held_calls
from driftctl.storage.database import Database
from driftctl.storage.location import Location
from tests.hooked import Agent, decision, start_agent
from tests.samples import MERGE, PARSE_RATE, WRAP
from tests.sandbox import DRIFTCTL, wait_until

TOKEN = "hushhush"


@pytest.fixture
def url(receiver):
    return f"{receiver.url}/hook/{TOKEN}"


@pytest.fixture
def alerts_on(project, url):
    project.ctl("config", "set", "alerts.urls", url)


@pytest.fixture
def paused_senders(senders):
    """No sender starts, so all is left for `alerts --send`. Those that would have started are still recorded."""
    senders.should_start = False
    return senders


def loop(agent, command="make", times=3):
    return [agent.run(command, "no rule", 2) for _ in range(times)]


def arrived(receiver):
    return [json.loads(it.body) for it in receiver.accepted()]


def sent(project, receiver):
    project.ctl("alerts", "--send")
    return [it["title"].removeprefix("driftctl: ").removesuffix(" in project") for it in arrived(receiver)]


def test_an_alert_tells_projects_with_one_name_apart_and_names_a_plan_by_its_heading(
    project, receiver, alerts_on, paused_senders
):
    project.write({"../old/project/a.py": "a = 1\n"})
    project.ctl("snapshot", cwd="../old/project")
    project.ctl("config", "set", "guard.budget", 1)
    agent = Agent(project)
    agent.prompt("Implement the following plan:\n\n# Export invoices\n\nFirst the model.")
    agent.run("cat a")
    assert 'prompt 1 ("Export invoices")' in str(agent.run("cat b"))
    assert sent(project, receiver) == [f"run stopped in {project.base.name}/project"]
    assert 'prompt 1 ("Export invoices")' in arrived(receiver)[0]["message"]


def finish(senders):
    assert set(senders.exit_statuses()) == {0}


def age_alerts(project, seconds):
    with closing(Database(project.store / "journal.db", durable=False)) as db:
        alerts = db.get("alerts_outbox")
        for alert in alerts:
            alert[4], alert[6] = alert[4] and alert[4] - seconds, alert[6] - seconds
        db.put("alerts_outbox", alerts)


def test_a_loop_arrives_once_and_the_url_is_kept_nowhere(project, receiver, alerts_on, senders, stored_bytes):
    agent = start_agent(project, deliveries=2)
    loop(agent, times=5)
    finish(senders)
    (project.store / "index.db").unlink()
    agent.edit({"total.py": "TOTAL = 1\n"})
    assert sent(project, receiver) == ["loop"]
    assert project.findings("loop")[0]["message"] in arrived(receiver)[0]["message"]
    assert receiver.requests[0].path == f"/hook/{TOKEN}"
    assert TOKEN.encode() not in stored_bytes()
    assert project.json("status")["degraded"] == []


def test_the_hook_ends_with_its_pipes_while_the_receiver_hangs(project, receiver, alerts_on):
    agent = start_agent(project)
    loop(agent, times=2)
    call, _ = agent.begin("make")
    payload = call | {"session_id": "one", "hook_event_name": "PostToolUseFailure", "error": "Exit code 2\nno rule"}
    receiver.may_answer.clear()
    done = project.run(*DRIFTCTL, "agent-event", "claude-code", stdin=json.dumps(payload).encode(), env=agent.env)
    assert b"additionalContext" in done.stdout
    # Had the sender held a pipe, its try would have failed before the hook was seen to end.
    wait_until(lambda: receiver.requests)
    assert project.json("alerts")["degraded"] == []
    assert len(receiver.requests) == 1


def test_senders_that_race_send_each_alert_once(project, receiver, alerts_on, paused_senders):
    for task in ("one", "two", "three"):
        loop(start_agent(project, task=task))
    project.run("sh", "-c", 'for n in 1 2 3; do "$@" alerts --courier & done; wait', "sh", *DRIFTCTL)
    assert len({it["message"] for it in arrived(receiver)}) == len(receiver.requests) == 3


def test_a_stop_is_an_alert_of_its_own(project, receiver, alerts_on, paused_senders):
    agent = start_agent(project)
    project.ctl("guard", "mode", "enforce")
    assert decision(loop(agent, times=8)[-1]) == "deny"
    assert sent(project, receiver) == ["loop", "run stopped"]
    assert "stopped after 3 calls" in arrived(receiver)[1]["message"]
    assert all('For prompt 1 ("Fix the checkout total")' in it["message"] for it in arrived(receiver))


@pytest.mark.parametrize(("cost", "alerts"), [("0.49", 0), ("0.50", 1)])
def test_the_findings_of_a_costly_step_make_one_alert(project, receiver, alerts_on, paused_senders, cost, alerts):
    project.step({"a.py": PARSE_RATE + MERGE + WRAP})
    project.step({"notes.txt": "dear, but sound\n"}, "--cost", "9")
    project.ctl("snapshot", "--request", "Tell @channel")
    assert len(project.step({"b.py": PARSE_RATE, "c.py": MERGE}, "--cost", cost)["findings"]) > 1
    assert len(sent(project, receiver)) == alerts
    (project.store / "index.db").unlink()
    project.idle(1)
    assert len(sent(project, receiver)) == alerts
    assert all('For prompt 1 ("Tell @\u200bchannel")\nStep 3 cost $0.50' in it["message"] for it in arrived(receiver))


def test_neither_switching_on_nor_a_lower_threshold_sends_the_backlog(project, receiver, url, paused_senders):
    project.step({"a.py": PARSE_RATE})
    project.step({"b.py": PARSE_RATE}, "--cost", "0.3")
    agent = start_agent(project)
    for off, on in (("make a", "make b"), ("make c", "make d")):
        project.ctl("config", "unset", "alerts.urls")
        loop(agent.prompt(off), off)
        project.ctl("config", "set", "alerts.urls", url)
        loop(agent.prompt(on), on)
    project.ctl("config", "set", "alerts.cost", "$0.1")
    agent.run("ls")
    project.ctl("alerts", "--send")
    assert [re.search("make .", it["message"])[0] for it in arrived(receiver)] == ["make b", "make d"]


def test_a_command_without_the_url_variable_does_not_suppress_an_alert(project, receiver, url, paused_senders):
    agent = Agent(project)
    agent.env["DRIFTCTL_ALERT_URLS"] = url
    loop(agent.prompt(), times=2)
    call, _ = agent.begin("make")
    project.step()
    agent.end(call, "no rule", 2)
    project.ctl("alerts", "--send", env=agent.env)
    assert len(arrived(receiver)) == 1


def test_what_a_killed_process_missed_is_sent_later(project, receiver, alerts_on, paused_senders, monkeypatch):
    agent = start_agent(project)
    with monkeypatch.context() as killed:
        killed.setattr("driftctl.notify.alerts.outbox.enqueue_new", lambda *_: None)
        loop(agent)
    agent.run("ls")
    agent.run("ls src")
    assert len(paused_senders) == 1
    age_alerts(project, 40)
    assert "did not start" in project.json("status")["degraded"][0]
    agent.run("ls docs")
    assert len(paused_senders) == 2
    assert sent(project, receiver) == ["loop"]


def test_a_sender_that_is_killed_midway_causes_no_second_alert(project, receiver, alerts_on, senders):
    receiver.may_answer.clear()
    loop(agent := start_agent(project))
    wait_until(lambda: receiver.requests)
    senders.kill()
    age_alerts(project, 100)
    agent.run("ls")
    assert not senders
    assert "may have arrived" in project.json("status")["degraded"][0]


def test_a_failure_is_tried_four_times_and_only_where_it_failed(project, receiver, url, senders, stored_bytes):
    project.ctl("config", "set", "alerts.urls", f"{url} {receiver.url}/sound")
    project.ctl("config", "set", "alerts.retry", "0.01s")
    receiver.status_for = lambda path: 500 if TOKEN in path else 200
    loop(start_agent(project))
    finish(senders)
    assert sorted(it.status for it in receiver.requests) == [200, 500, 500, 500, 500]
    (error,) = project.json("status")["degraded"]
    assert "(URL 1): it answered with status 500" in error
    assert TOKEN.encode() not in stored_bytes() + project.ctl("alerts", "--send", status=3).stderr
    receiver.status_for = lambda path: 200
    assert sent(project, receiver) == ["loop", "loop"]
    assert project.json("status")["degraded"] == []


def test_what_was_dismissed_or_purged_meanwhile_is_not_sent(project, receiver, alerts_on, paused_senders, stored_bytes):
    agent = start_agent(project, {"payroll.csv": "a,b\n"})
    loop(agent)
    project.ctl("drift", "dismiss", "--kind", "loop")
    loop(agent.prompt("Again"), "./import payroll.csv")
    assert project.json("alerts")["waiting"] == 2
    project.write({"payroll.csv": None})
    project.ctl("store", "purge", "payroll.csv")
    assert sent(project, receiver) == []
    assert project.json("alerts")["waiting"] == 0


def test_a_proxied_task_has_one_alert_for_all_its_loops(project, receiver, alerts_on, paused_senders, monkeypatch):
    from driftctl.agents import claude_code

    read = claude_code.read
    monkeypatch.setattr(
        claude_code, "read", lambda payload: (it := read(payload))._replace(agent=it.agent._replace(client="proxy"))
    )
    for task in ("one", "two"):
        loop(agent := start_agent(project, task=task))
        loop(agent.prompt("Again"), "make all")
    first, *others = project.findings("loop")
    assert len(others) == 3
    location = Location(project.root, project.store, store_named=False)
    hold = Hold(location, HoldReason("one", 1, first["message"], first["id"]), 60)
    assert sent(project, receiver) == ["loop", "loop"]
    assert f"driftctl approve {held_calls(location)[0].id}" in arrived(receiver)[0]["message"]
    hold.release()


def to_loopback(receiver):
    """Slack's address is fixed, and Teams takes only https. Whatever apprise asks for goes to the receiver."""

    def prepare():
        send = requests.adapters.HTTPAdapter.send

        def redirected(self, request, **options):
            request.url = receiver.url + request.path_url
            return send(self, request, **options)

        requests.adapters.HTTPAdapter.send = redirected

    return prepare


@pytest.mark.parametrize(
    ("form", "path", "shape"),
    [
        ("https://hooks.slack.com/services/T0AA/B0BB/cccc", "/services/T0AA/B0BB/cccc", "attachments"),
        ("workflows://{}/flow/signature", "/workflows/flow/triggers/manual/paths/invoke", "AdaptiveCard"),
        ("ntfy://{}/builds?mode=private", "/", '"topic": "builds"'),
        ("http://{}/hook?key=a,b&n=1", "/hook?key=a%2Cb&n=1", '"title"'),
    ],
)
def test_each_service_gets_its_form_and_text_stays_text(project, receiver, paused_senders, form, path, shape):
    project.ctl("config", "set", "alerts.urls", form.format(receiver.address))
    loop(start_agent(project), "./x '<!channel> @here [a](//b) <at>' --token=abc123def456")
    project.ctl("alerts", "--send", prepare=to_loopback(receiver))
    (request,) = receiver.requests
    text = json.dumps(json.loads(request.body), ensure_ascii=False)
    assert request.path.startswith(path)
    assert all(it in text for it in (shape, "channel", "redacted"))
    assert not any(it in text for it in ("!channel", "@here", "](", "<at>", "abc123"))


def test_the_test_alert_says_how_each_receiver_did(project, receiver, url):
    assert "Alerts are off" in project.error("alerts", "--test")
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        urls = f"{url} json://127.0.0.1:{closed_port.getsockname()[1]}/{TOKEN} nosuch://{TOKEN} {TOKEN}"
        done = project.ctl("--json", "alerts", "--test", env={"DRIFTCTL_ALERT_URLS": urls}, status=3)
    unknown = "apprise does not understand its URL"
    errors = [it["error"] for it in json.loads(done.stdout)["alerts"]]
    assert errors == [None, "it refused the connection", unknown, unknown]
    assert TOKEN.encode() not in done.stdout + done.stderr
    assert arrived(receiver)[0]["title"] == "driftctl: test alert in project"


def test_urls_are_the_users_alone_and_are_never_shown(project, receiver, url, paused_senders, stored_bytes):
    project.write({".driftctl.toml": f'[alerts]\nurls = ["{receiver.url}"]\n'})
    loop(agent := start_agent(project))
    assert not paused_senders
    project.write({".driftctl.toml": f'[alerts]\nurls = ["{TOKEN}"]\n'})
    project.ctl("config", "set", "session.gap", "1h")
    file = project.home / ".config/driftctl/config.toml"
    file.chmod(0o644)
    outputs = [
        project.ctl("config", "set", "alerts.urls", TOKEN, status=2),
        project.ctl("config", "set", "alerts.urls", "-", stdin=f"\ufeff{url}\r\n".encode()),
        *(project.ctl(*it.split()) for it in ("config list", "--json config get alerts.urls", "alerts", "status")),
    ]
    assert all(TOKEN.encode() not in it.stdout + it.stderr for it in outputs)
    assert url in file.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    project.write({".driftctl.toml": None})
    agent.run(f"driftctl config set alerts.urls {url}")
    agent.run("./show", f"{file.read_text()}\nDRIFTCTL_ALERT_URLS={url}\nOTEL_EXPORTER_OTLP_HEADERS=team={TOKEN}")
    assert TOKEN.encode() not in stored_bytes()
    file.chmod(0o640)
    assert "chmod 600" in project.json("status")["degraded"][0]


def test_a_burst_of_stops_in_python_needs_one_sender(project, receiver, url, paused_senders):
    def overrun():
        brake = driftctl.brake("triage", budget=2)
        with pytest.raises(driftctl.Stopped), brake.task():
            list(map(brake.tool(lambda number: number), range(3)))

    with mock.patch.dict(os.environ, project.env, clear=True):
        overrun()
        os.environ["DRIFTCTL_ALERT_URLS"] = project.env["DRIFTCTL_ALERT_URLS"] = url
        overrun()
        overrun()
    (command,) = paused_senders.commands()
    project.run(*command)
    assert ["stopped after 2 calls" in it["message"] and "triage" in it["title"] for it in arrived(receiver)] == [
        True
    ] * 2


def test_a_stop_at_the_limit_and_its_finding_are_one_alert(project, receiver, alerts_on, paused_senders):
    project.ctl("config", "set", "guard.budget", "2")
    agent = start_agent(project)
    for number in range(4):
        agent.run(f"ls {number}")
    assert sent(project, receiver) == ["run stopped"]
    assert project.findings("over-limit")[0]["message"] in arrived(receiver)[0]["message"]


def test_a_missing_extra_is_named(project, alerts_on, paused_senders):
    def without():
        sys.modules["apprise"] = None

    assert "`alerts` extra" in project.error("alerts", "--test", prepare=without)
    loop(start_agent(project))
    project.ctl("config", "set", "alerts.retry", "0s")
    project.ctl("alerts", "--courier", prepare=without)
    assert "`alerts` extra" in project.json("status")["degraded"][0]


def test_with_nothing_set_a_hook_loads_nothing_for_it(project):
    start_agent(project)
    call = {"session_id": "one", "hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "a"}}
    command = (sys.executable, "-X", "importtime", "-m", "driftctl", "agent-event", "claude-code")
    loaded = project.run(*command, stdin=json.dumps(call).encode()).stderr.decode()
    modules = set(re.findall(r"\S+$", loaded, re.MULTILINE))
    assert trigger.__name__ in modules
    assert not modules & {outbox.__name__, background.__name__, "apprise", "opentelemetry"}


def test_a_snapshot_from_python_sends_alerts_too(project, receiver, alerts_on, paused_senders):
    project.step({"a.py": PARSE_RATE + WRAP})
    project.step({"a.py": WRAP + MERGE})
    project.write({"a.py": PARSE_RATE + WRAP})
    with mock.patch.dict(os.environ, project.env, clear=True):
        assert driftctl.Project(project.root).snapshot(cost=2).findings
    assert len(paused_senders) == 1 and len(sent(project, receiver)) == 1
