"""Encode a model's reply as the events that each vendor's API streams."""

import json
from typing import NamedTuple


class Usage(NamedTuple):
    input: int
    """Cached tokens are not included."""
    cached: int
    output: int


class Call(NamedTuple):
    name: str
    input: dict | str
    """A string is the input of an OpenAI custom tool."""


class Reply(NamedTuple):
    id: str
    model: str
    thinking: tuple[str, ...]
    text: str
    call: Call | None
    usage: Usage


def offers_tools(body):
    """Return whether the request offers tools. Codex's code mode lists them inside the conversation."""
    items = body["input"] if isinstance(body.get("input"), list) else []
    return bool(body.get("tools")) or any("tools" in item for item in items)


def anthropic_messages(reply):
    usage = {"input_tokens": reply.usage.input, "cache_read_input_tokens": reply.usage.cached, "output_tokens": 1}
    message = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "model": reply.model, "content": []}
    yield {"type": "message_start", "message": message | {"stop_reason": None, "usage": usage}}
    blocks = []
    if reply.thinking:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in reply.thinking]
        blocks.append(
            ({"type": "thinking", "thinking": ""}, [*deltas, {"type": "signature_delta", "signature": "c2ln"}])
        )
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": reply.text}]))
    if reply.call:
        block = {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.call.name, "input": {}}
        blocks.append((block, [{"type": "input_json_delta", "partial_json": json.dumps(reply.call.input)}]))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": "tool_use" if reply.call else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.usage.output}}
    yield {"type": "message_stop"}


def openai_responses(reply):
    response = {"id": f"resp_{reply.id}", "object": "response", "model": reply.model}
    yield {"type": "response.created", "response": response}
    items = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": "".join(reply.thinking)}]
        items.append({"type": "reasoning", "id": f"rs_{reply.id}", "summary": summary})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text}]
        items.append({"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": content})
    if reply.call:
        call = {"call_id": f"call_{reply.id}", "name": reply.call.name}
        if isinstance(reply.call.input, str):
            items.append(call | {"type": "custom_tool_call", "input": reply.call.input})
        else:
            items.append(call | {"type": "function_call", "arguments": json.dumps(reply.call.input)})
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {
        "input_tokens": reply.usage.input + reply.usage.cached,
        "input_tokens_details": {"cached_tokens": reply.usage.cached},
        "output_tokens": reply.usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": sum(reply.usage),
    }
    yield {
        "type": "response.completed",
        "response": response | {"status": "completed", "output": items, "usage": usage},
    }


def gemini(reply):
    parts = [{"text": piece, "thought": True} for piece in reply.thinking]
    if reply.text:
        parts.append({"text": reply.text})
    if reply.call:
        parts.append({"functionCall": {"name": reply.call.name, "args": reply.call.input}})
    yield {
        "responseId": reply.id,
        "modelVersion": reply.model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.usage.input + reply.usage.cached,
            "cachedContentTokenCount": reply.usage.cached,
            "candidatesTokenCount": reply.usage.output,
            "totalTokenCount": sum(reply.usage),
        },
    }


STREAMS = {"messages": anthropic_messages, "responses": openai_responses, "streamGenerateContent": gemini}
"""The encoders, keyed by the last word of a request's path."""
