"""Analysis keeps to its time limit, never holds up a step, and gives the same findings however it is split."""

import pytest

from driftctl.drift import analyzer, step_size
from driftctl.drift.heuristics.clones import CopyFinder
from driftctl.storage import layout
from tests.hooked import Agent
from tests.samples import MERGE, PARSE_RATE
from tests.sandbox import wait_until

FILLER = {f"lib/m{n}.py": f"VALUE = {n}\n" for n in range(45)}


def messages(found):
    return sorted(it["message"] for it in found)


def is_analyzed(project):
    return not project.json("status")["pending_steps"]


def test_steps_are_recorded_while_another_process_analyzes(project):
    project.write({"a.py": PARSE_RATE})
    agent = Agent(project).prompt()
    project.ctl("config", "set", "limits.analysis_time", "0s")
    with layout.locked(project.store, 0, layout.ANALYSIS_LOCK):
        agent.edit({"b.py": PARSE_RATE})
        assert project.step({"c.py": MERGE})["pending"]
        status = project.json("status")
    assert (status["steps"], status["pending_steps"], status["degraded"]) == (3, 2, [])
    assert project.alarms() == ["code-repeated"]


@pytest.mark.parametrize(
    ("module", "name", "value"), [(step_size, "_SECONDS_PER_FILE", 10), (analyzer, "_MIN_STEP_SECONDS", 1e-6)]
)
def test_a_slow_step_is_analyzed_in_the_background_and_reported_once(project, monkeypatch, module, name, value):
    project.step({"a.py": PARSE_RATE})
    project.ctl("config", "set", "limits.analysis_time", "0s")
    with monkeypatch.context() as patch:
        patch.setattr(step_size, "_SECONDS_PER_FILE", 0)
        patch.setattr(step_size, "_SECONDS_PER_BYTE", 0)
        patch.setattr(module, name, value)
        snapshot = project.step({"b.py": PARSE_RATE})
    assert (snapshot["pending"], snapshot["findings"]) == (True, [])
    wait_until(lambda: is_analyzed(project))
    assert wait_until(lambda: project.step()["findings"]) == project.findings() != []
    assert project.step()["findings"] == []


def test_findings_are_the_same_however_the_work_is_split(project):
    project.ctl("config", "set", "limits.analysis_time", "0s")
    project.step(FILLER | {"a.py": PARSE_RATE, "main.py": "from a import parse_rate\n"})
    project.step({path: f"{text}OTHER = 1\n" for path, text in FILLER.items()} | {"b.py": PARSE_RATE + MERGE})
    project.step(FILLER | {"a.py": None})
    calls = next(n for n in range(500) if not project.step()["pending"])
    sliced = project.findings(state=None)
    (project.store / layout.ANALYSIS).unlink()
    assert calls > 50
    assert project.findings(state=None) == sliced
    assert {"code-repeated", "file-reverted"} <= {it["kind"] for it in sliced}


def test_new_files_beyond_the_limit_are_searched_but_not_judged(project, monkeypatch):
    monkeypatch.setattr(step_size, "_MAX_COMPARED_ADDITIONS", 2)
    project.step({"a.py": PARSE_RATE, "z.py": "OLD = 1\n"})
    project.step({"z.py": None})
    project.write({"b.py": PARSE_RATE, "c.py": "C = 1\n", "y.py": PARSE_RATE, "z.py": MERGE})
    project.ctl("snapshot", "--fail-on", "error")
    assert [it["path"] for it in project.findings("code-repeated")] == ["b.py"]
    assert "repeats z.py" in project.step({"d.py": MERGE})["findings"][0]["message"]
    assert {it["step"] for it in project.json("blame", "y.py")["lines"]} == {3}


def test_each_copy_of_a_much_copied_function_is_compared_with_few_others(project, monkeypatch):
    def comparisons(copies):
        calls.clear()
        project.step({f"v{copies}.py": "".join(PARSE_RATE.replace("parse_rate", f"parse_{n}") for n in range(copies))})
        return len(calls)

    calls, original = [], CopyFinder._code_copies
    monkeypatch.setattr(CopyFinder, "_code_copies", lambda *args: calls.append(args) or original(*args))
    project.step({f"old{n}.py": PARSE_RATE * 8 for n in range(20)})
    assert 0 < comparisons(20) <= 20 * 20
