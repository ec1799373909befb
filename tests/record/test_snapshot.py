"""Labels, sessions, cost and findings, as `snapshot` records and reports them."""

from tests.samples import MERGE, PARSE_RATE, WRAP


def logged(project, key):
    return [step[key] for step in project.json("log")["steps"]]


def at(clock):
    return "--at", f"2026-03-01T{clock}:00Z"


def test_the_first_snapshot_is_the_baseline_even_of_nothing(project):
    assert project.text("snapshot") == "Step 1: the baseline, 0 files\n"
    project.write({"a": "a"})
    assert project.text("snapshot") == "Step 2: added a\n"
    assert project.text("snapshot") == "No change since step 2\n"


def test_with_no_change_the_label_and_request_are_still_recorded(project):
    project.step({"a": "a"})
    assert not project.step({}, "-m", "start", "--request", "Export invoices")["created"]
    project.step({"a": "b"})
    assert project.show("start", "a") == project.show("prompt", "a") == b"a"
    assert project.json("drift")["sessions"][0]["request"] == "Export invoices"


def test_half_an_idle_hour_ends_a_session_and_a_snapshot_without_change_is_not_idle(project):
    project.step({"a": "1"}, *at("10:00"))
    project.step({}, *at("10:20"))
    project.step({"a": "2"}, *at("10:45"))
    project.step({"a": "3"}, *at("11:20"), "--actor", "bot")
    assert logged(project, "session") == [1, 1, 2]
    assert logged(project, "time")[1] == "2026-03-01T10:45:00Z"
    assert logged(project, "actor") == [None, None, "bot"]


def test_each_task_has_its_own_session_and_cost(project):
    project.step({"a": "1"}, "--task", "one")
    project.step({}, "--task", "one", "--cost", "0.1", "--tokens", 10)
    project.step({"a": "2"}, "--task", "two", "--cost", "$5")
    project.step({"a": "3"}, "--task", "one", "--cost", "0.2", "--tokens", 20)
    project.step({"a": "4"}, "--task", "one", "--cost", "0")
    assert logged(project, "session") == [1, 2, 1, 1]
    assert logged(project, "cost_usd") == [None, 5, 0.3, 0]
    assert logged(project, "tokens") == [None, None, 30, None]
    assert project.json("status")["cost_usd"] == 5.3


def test_each_step_has_its_cause_and_the_projects_head(project):
    project.commit({"a": "1"})
    project.commit({"a": "2"})
    project.step({}, *at("10:00"))
    project.git("checkout", "HEAD~")
    project.step({}, *at("10:01"))
    project.step({"a": "3"}, *at("10:02"))
    project.step({"a": "4"}, *at("12:00"), "--request", "Carry on")
    assert logged(project, "cause") == ["baseline", "git", "edit", "outside"]
    assert logged(project, "head")[:2] == project.git("rev-list", "main").stdout.decode().split()


def test_quiet_prints_only_findings_and_each_is_printed_once(project):
    project.write({"a.py": PARSE_RATE, ".env": "KEY=1"})
    done = project.ctl("snapshot", "-q")
    assert done.stdout + done.stderr == b""
    project.step({"a.py": WRAP})
    project.write({"a.py": PARSE_RATE})
    assert "a.py" in project.text("snapshot", "-q")
    assert project.text("snapshot", "-q") == ""


def test_fail_on_sets_the_status_and_the_step_is_recorded_all_the_same(project):
    project.step({"a.py": PARSE_RATE})
    project.step({"a.py": WRAP})
    project.write({"a.py": PARSE_RATE})
    assert project.json("snapshot", "--fail-on", "note", status=1)["step"] == 3
    assert project.json("snapshot", "--fail-on", "note")["findings"] == []


def test_a_large_step_is_analysed_over_later_snapshots(project):
    project.step({"a.py": PARSE_RATE})
    project.ctl("config", "set", "limits.analysis_time", "0s")
    project.write({f"m{n}.py": f"VALUE = {n}\n" for n in range(40)} | {"b.py": PARSE_RATE + MERGE})
    assert "pending" in project.error("snapshot", status=0)
    assert project.json("status")["pending_steps"] == 1
    told = []
    for _ in range(50):
        told += (snapshot := project.step())["findings"]
        if not snapshot["pending"]:
            break
    assert not snapshot["pending"]
    assert told == project.findings(state=None) != []


def test_a_request_is_redacted(project):
    project.ctl("snapshot", "--request", "Deploy with password=hunter2 and plainvalue", env={"MY_TOKEN": "plainvalue"})
    (session,) = project.json("drift", "--all")["sessions"]
    assert session["request"] == "Deploy with password=[redacted] and [redacted]"
