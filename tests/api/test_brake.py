"""The brake for agents in Python."""

import asyncio
import inspect
import json
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import driftctl
from driftctl.guard.brake import target
from driftctl.storage.journal import jsonl_runs


@pytest.fixture
def brake():
    return driftctl.brake("triage", budget=3)


def calls_made(tool, tries=50):
    made = 0
    with suppress(driftctl.Stopped):
        for made in range(tries):
            tool(made)
        return tries
    return made


def brake_status(project, name="triage"):
    return project.json("guard", "--name", name)["brake"]


def test_importing_driftctl_imports_nothing_and_a_brake_nothing_heavy(project):
    script = """import sys
before = set(sys.modules)
import driftctl
assert set(sys.modules) - before == {"driftctl"}
with driftctl.brake("x").task() as task: task.record("read")
assert not {"pygit2", "click", "rich", "tree_sitter"} & set(sys.modules)"""
    project.run(sys.executable, "-c", script)
    assert all(getattr(driftctl, name) for name in driftctl.__all__)


def test_a_call_past_the_limit_does_not_run_and_the_loop_rules_say_why(project, brake, caplog):
    ran = []

    @brake.tool
    def read_ticket(number):
        ran.append(number)
        raise LookupError("no such ticket")

    with pytest.raises(driftctl.Stopped) as caught, brake.task() as task:
        while True:
            with suppress(LookupError):
                read_ticket(42)
    assert len(ran) == task.calls == 3 and task.stopped
    assert "budget of 3 calls" in str(caught.value) and "`read_ticket number=42` failed the same way" in caplog.text
    assert pickle.loads(pickle.dumps(caught.value)).run == task.id
    assert [(it["id"], it["reason"]) for it in brake_status(project)["stops"]] == [(task.id, str(caught.value))]


def test_a_secret_in_an_argument_is_neither_reported_nor_stored(project, brake):
    secret, log_in = "ghp_" + "a1B2c3" * 6, brake.tool(lambda token: "denied", name="log_in")
    with pytest.raises(driftctl.Stopped, match="log_in") as caught, brake.task():
        while True:
            log_in(secret)
    assert secret not in str(caught.value) + (target.named_target("triage").store_dir / "runs.jsonl").read_text()


def test_an_argument_that_is_changed_later_is_not_a_loop(brake):
    reply, history = brake.tool(lambda history: "ok"), []
    with pytest.raises(driftctl.Stopped, match="no repetition"), brake.task():
        while True:
            history.append("more")
            reply(history)


def test_a_wrapped_tool_keeps_its_kind_and_signature():
    brake = driftctl.brake()

    class Tools:
        @brake.tool
        def plain(self, number: int, *, scale: int = 2) -> int:
            """Scales."""
            return number * scale

        @brake.tool(name="echo")
        def generator(self):
            return (yield 1)

        @brake.tool
        @staticmethod
        async def coroutine():
            return 3

        @brake.tool
        async def stream(self):
            try:
                yield (yield 4)
            except KeyError:
                yield "caught"
            finally:
                self.closed = True

    async def use(tools):
        stream = tools.stream()
        assert [await anext(stream), await stream.asend(5), await stream.athrow(KeyError())] == [4, 5, "caught"]
        await stream.aclose()
        assert tools.closed and await tools.coroutine() == 3 and [it async for it in tools.stream()] == [4, None]

    tools = Tools()
    assert (str(inspect.signature(tools.plain)), tools.plain.__doc__) == (
        "(number: int, *, scale: int = 2) -> int",
        "Scales.",
    )
    assert inspect.isgeneratorfunction(tools.generator) and inspect.iscoroutinefunction(tools.coroutine)
    assert inspect.isasyncgenfunction(tools.stream)
    with brake.task() as task:
        generator = tools.generator()
        assert tools.plain(2, scale=3) == 6 and next(generator) == 1
        with pytest.raises(StopIteration, match="back"):
            generator.send("back")
        asyncio.run(use(tools))
    assert task.calls == 5


def test_nested_tasks_and_other_brakes_have_their_own_counts(brake):
    tool, other = brake.tool(repr), driftctl.brake("other", budget=1)
    assert calls_made(tool) == 50
    with driftctl.brake("triage", budget=3).task() as outer:
        tool(0)
        with brake.task() as inner:
            assert calls_made(tool) == 3 and brake.current is inner
        with other.task():
            assert calls_made(other.tool(repr)) == 1 and calls_made(tool) == 2
    assert (outer.calls, brake.current) == (3, None)


def test_asyncio_tasks_have_their_own_counts_and_parallel_calls_cannot_exceed_the_limit(brake):
    @brake.tool
    async def fetch():
        await asyncio.sleep(0)

    async def job(calls):
        async with brake.task():
            return (await asyncio.gather(*(fetch() for _ in range(calls)), return_exceptions=True)).count(None)

    async def jobs():
        return await asyncio.gather(job(2), job(9), job(3))

    assert asyncio.run(jobs()) == [2, 3, 3]


def test_threads_have_their_own_tasks_and_share_one_when_bound(project, brake, caplog):
    tool, together = brake.tool(repr), threading.Barrier(4)

    def job(_):
        with brake.task():
            together.wait()
            return calls_made(tool)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(4))) == [3] * 4
        with brake.task() as task:
            assert sum(pool.map(task.bind(calls_made), [tool] * 4)) == 3
            assert pool.submit(calls_made, tool).result() == 50
    assert caplog.text.count("outside every task") == 1
    assert brake_status(project)["stopped"] == 5


def test_a_limit_is_calibrated_from_manually_recorded_calls(project):
    brake = driftctl.brake("by hand")

    def run(calls, success=None, name=None):
        with suppress(driftctl.Stopped), brake.task(name) as task:
            task.success = success
            for number in range(calls):
                task.record("search", {"page": number}, "found", tokens=10)
        return task

    for arguments in ((1,), (2, True, "a"), (2, True, "a"), (3,), (9, False)):
        run(*arguments)
    with suppress(KeyError), brake.task() as broken:
        broken.record("search")
        raise KeyError
    assert brake.calibrate(alpha=0.5) == driftctl.Calibration(limit=2, measure="calls", runs=3, needed=0)
    assert run(5, success=False).stopped
    assert (
        project.json("guard", "calibrate", "--name", "by hand", "--alpha", "0.5", "--measure", "tokens")["limit"] == 30
    )
    assert [run(calls).stopped for calls in (3, 4)] == [False, True]
    project.ctl("guard", "feedback", "last", "--mistaken", "--name", "by hand")
    assert brake_status(project, "by hand")["mistaken"] == 1


def test_ask_is_called_at_the_limit_and_again_at_twice_the_length():
    questions = []
    brake = driftctl.brake(budget=2, ask=lambda question: questions.append(question) or len(questions) < 3)
    with brake.task() as task:
        assert calls_made(brake.tool(repr)) == 8
        with pytest.raises(driftctl.Stopped):
            task.check()
    assert len(questions) == 3 and "again after 4 calls" in questions[0]


def test_the_guards_commands_reach_a_task_that_is_running(project, brake):
    tool = brake.tool(repr)
    with brake.task():
        assert calls_made(tool) == 3
        assert project.text("guard", "statusline", "--name", "triage") == "driftctl: 3/3 calls, stopped\n"
        project.ctl("guard", "reset", "--name", "triage")
        assert calls_made(tool) == 3
        project.ctl("guard", "--name", "triage", "mode", "record")
        assert calls_made(tool) == 50
    assert project.json("guard")["mode"] == "hint"
    project.ctl("guard", "pause", "--name", "triage")
    with brake.task():
        assert calls_made(tool) == 50
    assert brake_status(project)["watched"] == 1


def test_enforce_stops_a_loop_with_no_limit(project):
    brake = driftctl.brake("loops")
    project.ctl("guard", "mode", "enforce", "--name", "loops")
    with brake.task():
        assert calls_made(brake.tool(repr)) == 50
        poll = brake.tool(lambda: "nothing", name="look")
        assert calls_made(lambda _: poll()) == 6


@pytest.mark.parametrize("name", ["../../out", "/etc/x", "-x $(y) 'z'", "Ünï 名\n\x1b[2J", "x" * 5000])
def test_a_name_is_never_used_as_a_path(project, name):
    for each in (name, name.swapcase()):
        with driftctl.brake(each).task() as task:
            task.record("read")
    assert project.json("guard", f"--name={name}")["brake"]["watched"] == 1
    assert len(list((project.base / "stores/brakes").iterdir())) == 2
    assert "\x1b" not in project.text("guard", f"--name={name}")
    assert b"names so far" in project.ctl("guard", "--name", "slip").stderr


class Hostile:
    def __repr__(self):
        raise RuntimeError

    __str__ = __bool__ = __eq__ = __repr__


def test_an_object_whose_repr_raises_does_not_break_the_agent(brake):
    tool, hostile = brake.tool(lambda it: it), Hostile()
    with brake.task() as task:
        task.success = hostile
        assert tool(hostile) is hostile and tool("\ud800") == "\ud800"
        task.record(hostile, hostile, hostile, failed=hostile, tokens=hostile)
        assert calls_made(tool) == 0


def test_a_store_that_cannot_be_made_is_logged_once_and_the_budget_holds(project, caplog):
    (project.base / "stores").write_text("a file")
    brake = driftctl.brake("triage", budget=3)
    for _ in range(2):
        with brake.task():
            assert calls_made(brake.tool(repr)) == 3
    assert caplog.text.count("cannot record") == 1
    project.ctl("guard", "reset", "--name", "triage")  # The error was logged outside the sandbox.


def test_damaged_files_are_skipped(project, brake):
    with brake.task() as task:
        task.record("read")
    for name in ("limits.json", "guard.json", "runs.jsonl"):
        with (target.named_target("triage").store_dir / name).open("ab") as file:
            file.write(b'\n[]\n{"id": "x", "calls": "many"}\n\xff{"torn')
    with brake.task():
        assert calls_made(brake.tool(repr)) == 3
    assert brake.calibrate().runs == 2


def test_the_record_of_runs_stays_bounded(project, brake, monkeypatch):
    monkeypatch.setattr(jsonl_runs, "_MAX_FILE_SIZE", 3000)
    for _ in range(100):
        with brake.task() as task:
            task.record("read")
    assert 4 < brake_status(project)["watched"] < 20
    assert project.json("guard", "feedback", "last", "--exclude", "--name", "triage")["run"]["id"] == task.id


@pytest.mark.parametrize("arguments", [{"name": " "}, {"name": 3}, {"budget": 0}, {"budget": "9"}, {"ask": True}])
def test_invalid_arguments_are_rejected_at_once(arguments):
    with pytest.raises(driftctl.UsageError):
        driftctl.brake(**arguments)


def test_hooks_for_the_claude_agent_sdk_count_each_prompt_and_subagent_separately(project, brake, monkeypatch):
    monkeypatch.setitem(sys.modules, "claude_agent_sdk", None)
    with pytest.raises(driftctl.DriftError, match="pip install claude-agent-sdk"):
        brake.claude_agent_hooks()
    monkeypatch.setitem(sys.modules, "claude_agent_sdk", type("Sdk", (), {"HookMatcher": dict}))
    hooks = brake.claude_agent_hooks()

    def hook(event, **fields):
        payload = {"hook_event_name": event, "session_id": "s", "tool_name": "Bash", "tool_input": {"command": "ls"}}
        return asyncio.run(hooks[event][0]["hooks"][0](payload | fields, None, {}))

    for _ in range(3):
        assert hook("PreToolUse") == hook("PostToolUse", tool_response="a.txt") == {}
    assert hook("PreToolUse", agent_id="a1") == {}
    refusal = hook("PreToolUse")
    assert refusal["continue_"] is False and "`ls` gave the same result 3 times" in json.dumps(refusal)
    assert hook("UserPromptSubmit", prompt="Go on") == hook("PreToolUse") == hook("Stop") == {}
    assert [brake_status(project)[it] for it in ("watched", "stopped")] == [2, 1]
