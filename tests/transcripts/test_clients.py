import json

import pytest

from driftctl.model.calls import Message
from driftctl.transcripts.read_runs import read_runs
from tests.transcripts.lines import CLIENTS, FIXTURES, jsonl, read, reply, result, session, use, user


@pytest.mark.parametrize("client", CLIENTS)
def test_every_clients_transcript_gives_the_same_run(client):
    (run,) = (run for run in read_runs(session(client)) if not run.is_subagent)
    assert (run.client, run.request, run.ended_by_itself) == (client, "MAINTASK add a greeting", True)
    failures = [call for call in run.calls if call.exit_status == 3]
    assert [(call.input["command"], call.failed) for call in failures] == [("sh fail.sh", True)] * 3
    assert all(sorted(call.result.splitlines()) == ["1 failed", "AssertionError: boom"] for call in failures)
    assert [call.result.strip() for call in run.calls if call.exit_status == 0] == ["hello"]
    assert run.events[0].is_reasoning and run.events.count(Message("done, all tests pass")) == 1
    assert not any(call.cancelled for call in run.calls)


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_a_subagent_is_a_run_of_its_own_without_its_parents_history(client):
    parent, child = read_runs(session(client))
    assert child.is_subagent and child.conversation != parent.conversation
    assert [call.input["command"] for call in child.calls] == ["cat app.py"]


def test_the_replies_add_up_to_claude_codes_own_total():
    assert sum(usage.input for run in read_runs(session("claude-code")) for usage in run.usage) == 18171


def test_a_reply_is_charged_to_its_first_call(tmp_path):
    (run,) = read(
        tmp_path,
        *(user("Go"), reply("m1", use("a")), reply("m1", use("b"), output=7), user(result("a") + result("b"))),
        *(reply("m2", use("c")), user(result("c")), reply("m3", "Done")),
    )
    assert ([call.tokens for call in run.calls], run.tokens) == ([17, 0, 11], 39)


@pytest.mark.parametrize(
    "line",
    [
        user("<task-notification>\n<task-id>1</task-id></task-notification>\nRead the output file"),
        user("Stop hook feedback:\nRun the tests"),
        user("Operation stopped by hook: no"),
        user("A summary", isCompactSummary=True),
        user("Text of a skill", isMeta=True),
        user("<command-name>/model</command-name>\n<command-message>model</command-message>"),
        user("<local-command-stdout>Set</local-command-stdout>"),
        user("<bash-input>pwd</bash-input>"),
        user("<system-reminder>Be brief</system-reminder>"),
        user([*result("a"), {"type": "text", "text": "and mind the tests"}]),
    ],
)
def test_what_the_client_writes_as_the_user_starts_no_run(tmp_path, line):
    assert [run.request for run in read(tmp_path, user("Go"), reply("m", use("a")), line)] == ["Go"]


@pytest.mark.parametrize(
    ("content", "prompt"),
    [
        ("<ide_opened_file>a.py</ide_opened_file> Fix it", "Fix it"),
        ("<div> is not closed", "<div> is not closed"),
        ("<command-message>review</command-message><command-name>/review</command-name>", "/review"),
        ([{"type": "image", "source": {}}], None),
    ],
)
def test_a_persons_prompt_starts_a_run(tmp_path, content, prompt):
    assert [run.request for run in read(tmp_path, user("Go"), reply("m", "Done"), user(content))] == ["Go", prompt]


def test_refusals_background_starts_and_interruptions(tmp_path):
    (run,) = read(
        tmp_path,
        *(user("Go"), reply("m", use("a") + use("b") + use("c") + use("d"))),
        user(result("a", "The user doesn't want to proceed with this tool use.", True)),
        user(result("b", ""), toolUseResult={"stdout": "", "backgroundTaskId": "1"}),
        user(result("c", "Exit code 1\nPermission to use x denied", True)),
        *(reply("m2", "Now I"), user("[Request interrupted by user]")),
        reply("m3", "No response requested.", model="<synthetic>"),
    )
    outcomes = [(call.cancelled, call.in_background, call.exit_status) for call in run.calls]
    assert outcomes == [(True, False, None), (False, True, None), (False, False, 1), (True, False, None)]
    assert not run.ended_by_itself and [usage.id for usage in run.usage] == ["m", "m2"]


def test_interleaved_sidechains_are_told_apart_by_their_parents(tmp_path):
    runs = read(
        tmp_path,
        *(user("Go"), user("One", isSidechain=True, uuid="1"), user("Two", isSidechain=True, uuid="2")),
        reply("m1", use("a", "one"), isSidechain=True, uuid="3", parentUuid="1"),
        reply("m2", use("b", "two"), isSidechain=True, uuid="4", parentUuid="2"),
        reply("m3", use("c", "main")),
    )
    assert {run.request: run.calls[0].input["command"] for run in runs} == {"Go": "main", "One": "one", "Two": "two"}


@pytest.mark.parametrize("has_own_file", [False, True])
def test_a_relayed_subagent_counts_once(tmp_path, has_own_file):
    own = [user("Look"), reply("m2", use("b")), user(result("b"))]
    if has_own_file:
        (tmp_path / "made" / "subagents").mkdir(parents=True)
        lines = [line | {"isSidechain": True, "agentId": "x"} for line in [*own, reply("m3", "Seen")]]
        (tmp_path / "made" / "subagents" / "agent-x.jsonl").write_text(jsonl(*lines))
    relayed = [{"type": "progress", "data": {"type": "agent_progress", "agentId": "x", "message": it}} for it in own]
    finished = user(result("a"), toolUseResult={"status": "completed", "agentId": "x"})
    _, child = read(tmp_path, user("Go"), reply("m1", use("a")), *relayed, finished)
    assert (child.request, len(child.calls), child.ended_by_itself) == ("Look", 1, True)


def test_codex_compaction_is_paid_for_but_is_no_message():
    first, second = read_runs(FIXTURES / "codex" / "compacted.jsonl")
    assert [call.input["command"] for call in first.calls] == ["ls", "ls sub", "ls -a"]
    assert len(first.usage) == 5 and Message("summary text") not in first.events and second.request == "again"


def test_a_codex_script_is_a_call_only_when_it_fails_itself():
    scripts = [call for call in next(read_runs(session("codex"))).calls if call.tool == "exec"]
    assert [call.failed for call in scripts] == [True, True] and scripts[1].input == "nope()"


def item(**payload):
    return {"type": "response_item", "payload": payload}


def test_a_command_that_codex_kills_at_exit_counts_as_a_background_call(tmp_path):
    started = 'Script completed\nOutput:\n{"chunk_id": "a", "session_id": 8, "output": "up"}'
    killed = {"type": "CommandExecution", "id": "exec-1", "command": ["serve"], "exit_code": -1}
    (run,) = read(
        tmp_path,
        item(type="custom_tool_call", name="exec", call_id="a", input="serve()"),
        item(type="custom_tool_call_output", call_id="a", output=started),
        {"type": "event_msg", "payload": {"type": "task_complete"}},
        {"type": "event_msg", "payload": {"type": "item_completed", "item": killed}},
    )
    assert [(call.result, call.in_background) for call in run.calls] == [("up", True)] and run.ended_by_itself


def test_an_earlier_codex_with_only_running_totals(tmp_path):
    def token_count(total):
        info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": {"input_tokens": 50}}
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    output = json.dumps({"output": "no\n", "metadata": {"exit_code": 2, "duration_seconds": 0.1}})
    (run,) = read(
        tmp_path,
        item(type="function_call", name="shell", call_id="a", arguments='{"command": ["bash", "-lc", "make"]}'),
        *(
            token_count(50),
            item(type="function_call_output", call_id="a", output=output),
            token_count(50),
            token_count(100),
        ),
        item(type="function_call", name="exec_command", call_id="b", arguments='{"cmd": "serve"}'),
        item(type="function_call_output", call_id="b", output="Process running with session ID 4\nOutput:\nup"),
    )
    made, served = run.calls
    assert (made.input, made.result, made.exit_status, run.tokens) == ({"command": "make"}, "no\n", 2, 100)
    assert served.in_background and served.exit_status is None


def test_geminis_single_document_reads_like_its_lines(tmp_path):
    header, *lines = map(json.loads, session("gemini").read_text().splitlines())
    messages = list({line["id"]: line for line in lines if "id" in line}.values())
    (tmp_path / "old.json").write_text(json.dumps(header | {"messages": messages}, indent=2))
    (old,), (new,) = read_runs(tmp_path / "old.json"), read_runs(session("gemini"))
    assert (old.events, old.usage) == (new.events, new.usage)


def test_a_branch_of_pis_tree_is_another_conversation(tmp_path):
    def message(name, parent, role, text):
        content = [{"type": "text", "text": text}]
        return {"type": "message", "id": name, "parentId": parent, "message": {"role": role, "content": content}}

    runs = read(
        tmp_path,
        *(message("1", None, "user", "Plan"), message("2", "1", "assistant", "A or B")),
        *(message("3", "2", "user", "Try A"), message("4", "3", "assistant", "A")),
        *(message("5", "2", "user", "Try B"), message("6", "5", "assistant", "B")),
        message("7", "3", "assistant", "A again"),
    )
    assert [run.request for run in runs] == ["Plan", "Try A", "Try B", "Try A"]
    assert runs[0].conversation == runs[1].conversation and len({run.conversation for run in runs}) == 3


@pytest.mark.parametrize(("text", "cancelled"), [("Not again.", True), ('Validation failed for tool "bash"', False)])
def test_a_call_that_pi_did_not_run(tmp_path, text, cancelled):
    call = {"role": "assistant", "content": [{"type": "toolCall", "id": "a", "name": "bash"}], "durationMs": 1}
    answer = {"role": "toolResult", "toolCallId": "a", "content": text, "isError": True}
    (run,) = read(tmp_path, *({"type": "message", "message": message} for message in (call, answer)))
    assert run.calls[0].cancelled is cancelled
