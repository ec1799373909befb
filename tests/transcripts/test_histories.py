import json

import pytest

from driftctl.model.calls import Message, Usage
from driftctl.transcripts.llm_api.histories import parse_history
from driftctl.transcripts.llm_api.usage import reply_usage
from tests.transcripts.lines import read, result, use

ARGUMENTS = '{"command": "ls"}'
PROMPT, DONE = {"role": "user", "content": "Go"}, {"role": "assistant", "content": "Done"}


def chat_call(name):
    return {"id": name, "type": "function", "function": {"name": "Bash", "arguments": ARGUMENTS}}


CALL_AND_RESULT = {
    "anthropic-messages": [{"role": "assistant", "content": use("a")}, {"role": "user", "content": result("a")}],
    "openai-chat": [
        {"role": "assistant", "content": None, "tool_calls": [chat_call("a")]},
        {"role": "tool", "tool_call_id": "a", "content": "ok"},
    ],
    "openai-responses": [
        {"type": "function_call", "call_id": "a", "name": "Bash", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "a", "output": "ok"},
    ],
}


@pytest.mark.parametrize("api", CALL_AND_RESULT)
def test_a_history_as_a_body_a_list_or_one_message_per_line(tmp_path, api):
    messages = [{"role": "system", "content": "Be good"}, PROMPT, *CALL_AND_RESULT[api], DONE]
    body = {"model": "m", "input" if api == "openai-responses" else "messages": messages}
    for (run,) in (parse_history(body), read(tmp_path, body), read(tmp_path, messages), read(tmp_path, *messages)):
        (call,) = run.calls
        assert (run.client, run.request, run.events[-1], run.tokens) == (api, "Go", Message("Done"), None)
        assert (call.tool, call.input, call.result) == ("Bash", {"command": "ls"}, "ok")


@pytest.mark.parametrize("name", ["call_0", None])
def test_calls_that_share_an_id_keep_their_own_results(name):
    calls = {"role": "assistant", "tool_calls": [chat_call(name)] * 2}
    one, two, three, four = ({"role": "tool", "tool_call_id": name, "content": text} for text in "1234")
    (run,) = parse_history([PROMPT, calls, one, two, calls, three, four])
    assert [call.result for call in run.calls] == list("1234")


def test_two_screenshots_are_two_results():
    shots = [result(name, [{"type": "image", "source": {"data": name}}]) for name in "ab"]
    (run,) = parse_history(
        [{"role": "assistant", "content": use("a") + use("b")}, {"role": "user", "content": shots[0] + shots[1]}]
    )
    assert run.calls[0].result != run.calls[1].result


def test_usage_of_a_streamed_anthropic_reply():
    counts = {"input_tokens": 5, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 30, "output_tokens": 1}
    tiers = {"cache_creation": {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 20}}
    events = [
        {"type": "message_start", "message": {"id": "r", "model": "m", "usage": counts | tiers}},
        {"type": "content_block_delta"},
        {"type": "message_delta", "usage": counts | {"output_tokens": 9}},
    ]
    assert reply_usage(events) == Usage("r", "m", 5, 9, 7, 10, 20)


def test_openai_counts_cached_tokens_inside_the_input():
    cached = {"cached_tokens": 7}
    chat = {"prompt_tokens": 12, "completion_tokens": 9, "prompt_tokens_details": cached}
    responses = {"input_tokens": 12, "output_tokens": 9, "input_tokens_details": cached}
    reply = {"id": "r", "model": "m"}
    assert reply_usage([reply, reply | {"usage": chat}, "[DONE]"]) == Usage("r", "m", 5, 9, 7)
    assert reply_usage([{"response": reply | {"usage": responses}}]) == Usage("r", "m", 5, 9, 7)
    assert reply_usage([{"error": {"message": "no"}}]) is None


def test_the_runs_format_needs_only_tools(tmp_path):
    full = {"tool": "b", "input": 1, "result": "r", "result_sha1": "f", "error": True, "text": "Hm", "tokens": 4}
    bare, labelled = read(tmp_path, {"calls": [{"tool": "a"}]}, {"run": 7, "task": 0, "success": 1, "calls": [full]})
    assert (bare.name, bare.task, bare.success, bare.tokens, bare.calls[0].input) == ("made.jsonl#1", *[None] * 4)
    assert (labelled.name, labelled.task, labelled.success, labelled.tokens) == ("7", "0", True, 4)
    assert labelled.events[0] == Message("Hm") and labelled.calls[0].failed and labelled.calls[0].result_digest == "f"


def test_swe_agent(tmp_path):
    steps = [{"action": "ls\n", "observation": "a.py", "thought": "Look"}]
    info = {"exit_status": "exit_cost", "model_stats": {"tokens_sent": 9, "tokens_received": 1, "instance_cost": 2.0}}
    (run,) = read(tmp_path, {"trajectory": steps, "history": [PROMPT | {"is_demo": True}, PROMPT], "info": info})
    assert [(call.input, call.result) for call in run.calls] == [({"command": "ls"}, "a.py")]
    assert (run.request, run.ended_by_itself, run.tokens, run.usage[0].usd) == ("Go", False, 10, 2.0)


@pytest.mark.parametrize("action", [{"content": "Look\n```bash\nls\n```"}, {"tool_calls": [chat_call("a")]}])
def test_mini_swe_agent(tmp_path, action):
    observation = {"role": "user", "content": "<returncode>2</returncode>\nno"}
    messages = [PROMPT, {"role": "assistant"} | action, observation]
    (run,) = read(tmp_path, {"trajectory_format": "mini-swe-agent-1", "messages": messages})
    assert [(call.input, call.result, call.exit_status) for call in run.calls] == [(json.loads(ARGUMENTS), "no", 2)]


def test_flags_and_counts_saved_as_text(tmp_path):
    calls = [{"tool": "a", "error": error, "tokens": "4"} for error in ("FALSE", "No such file", "")]
    (run,) = read(tmp_path, {"success": "False", "calls": calls})
    assert (run.success, run.tokens, [call.failed for call in run.calls]) == (False, 12, [False, True, None])


@pytest.mark.parametrize(
    ("content", "status"),
    [
        ("Exit code 1\nboom", 1),
        ("<returncode>2</returncode>\n<output>boom</output>", 2),
        ("4 passed\n[Command finished with exit code 0]", 0),
        ('{"stdout": "", "exitCode": 3}', 3),
        ("The script ends with exit code 1 on errors.", None),
        ('{"status": 404}', None),
    ],
)
def test_a_chat_result_may_state_its_exit_status(tmp_path, content, status):
    called, answer = CALL_AND_RESULT["openai-chat"]
    (run,) = read(tmp_path, [PROMPT, called, answer | {"content": content}])
    assert (run.calls[0].exit_status, run.calls[0].failed) == (status, None if status is None else status != 0)
