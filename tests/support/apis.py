"""The server's side of Chat Completions and Messages, for a model that is scripted in items.

Each API has a function that streams items as its vendor would, and one that reads a request back
into items. Neither uses skillkit's own translation. A reasoning item's `encrypted_content` plays
the signature: Anthropic's of a thinking block, and Gemini's on the first call.
"""

import json

import pytest

from skillkit.model import items

APIS = ("responses", "chat", "messages")
# For a test that starts whole programs, which is quick enough only once.
EACH_API = pytest.mark.parametrize(
    "api", [APIS[0], *(pytest.param(api, marks=pytest.mark.slow) for api in APIS[1:])]
)


def thought(text, signature):
    summary = [{"type": "summary_text", "text": text}]
    return {"type": "reasoning", "summary": summary, "encrypted_content": signature}


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {
        "id": "c",
        "object": "chat.completion.chunk",
        "created": 0,
        "model": "scripted",
        "choices": [choice],
    }


def chat_events(output, usage, *, cut=False):
    yield chunk({"role": "assistant", "content": None})
    signed, calls = {}, 0
    for item in output:
        if item["type"] == "reasoning":
            yield chunk({"reasoning_content": item["summary"][0]["text"]})
            signed = {"extra_content": {"google": {"thought_signature": item["encrypted_content"]}}}
        elif item["type"] == "message":
            yield chunk({"content": items.text_of(item)})
        else:
            call = {"id": item["call_id"], "type": "function", "function": {"name": item["name"]}}
            yield chunk({"tool_calls": [{"index": calls, **call, **signed}]})
            for piece in halves(item["arguments"]):
                yield chunk({"tool_calls": [{"index": calls, "function": {"arguments": piece}}]})
            signed, calls = {}, calls + 1
    yield chunk(signed, "length" if cut else "tool_calls" if calls else "stop")
    counts = {
        "prompt_tokens": usage["input_tokens"],
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens": usage["output_tokens"],
        "total_tokens": usage["input_tokens"] + usage["output_tokens"],
    }
    yield chunk({}) | {"choices": [], "usage": counts}


def messages_events(output, usage, *, cut=False):
    cached = usage.get("input_tokens_details", {}).get("cached_tokens", 0)
    counts = {"input_tokens": usage["input_tokens"] - cached, "cache_read_input_tokens": cached}
    message = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
    }
    yield {"type": "message_start", "message": message | {"usage": counts | {"output_tokens": 1}}}
    for index, item in enumerate(output):
        start, deltas = _block(item)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "max_tokens" if cut else "tool_use" if items.tool_calls(output) else "end_turn"
    written = {"output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": written}
    yield {"type": "message_stop"}


def _block(item):
    if item["type"] == "reasoning":
        return {"type": "thinking", "thinking": "", "signature": ""}, [
            {"type": "thinking_delta", "thinking": item["summary"][0]["text"]},
            {"type": "signature_delta", "signature": item["encrypted_content"]},
        ]
    if item["type"] == "message":
        return {"type": "text", "text": ""}, [{"type": "text_delta", "text": items.text_of(item)}]
    start = {"type": "tool_use", "id": item["call_id"], "name": item["name"], "input": {}}
    return start, [
        {"type": "input_json_delta", "partial_json": p} for p in halves(item["arguments"])
    ]


def from_chat(body):
    system = [each["content"] for each in body["messages"] if each["role"] == "system"]
    return {
        "model": body["model"],
        "instructions": "".join(system),
        "tools": [{"type": "function", **tool["function"]} for tool in body.get("tools", [])],
        "input": [item for message in body["messages"] for item in _chat_items(message)],
    }


def _chat_items(message):
    calls = message.get("tool_calls", [])
    if "reasoning_content" in message:
        signed = (calls or [message])[0]["extra_content"]["google"]
        yield thought(message["reasoning_content"], signed["thought_signature"])
    if message["role"] == "tool":
        yield items.function_output(message["tool_call_id"], message["content"])
    elif message["role"] != "system" and message["content"]:
        yield _message(message["role"], message["content"])
    for call in calls:
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def from_messages(body):
    return {
        "model": body["model"],
        "instructions": "".join(block["text"] for block in body.get("system", [])),
        "tools": [{"type": "function", **tool} for tool in body.get("tools", [])],
        "input": [item for message in body["messages"] for item in _messages_items(message)],
    }


def _messages_items(message):
    role, blocks = message["role"], message["content"]
    if isinstance(blocks, str) or (role != "assistant" and blocks[0]["type"] != "tool_result"):
        yield _message(role, blocks)
        return
    for block in blocks:
        match block:
            case {"type": "thinking"}:
                yield thought(block["thinking"], block["signature"])
            case {"type": "text"}:
                yield items.message(role, block["text"])
            case {"type": "tool_use"}:
                yield items.function_call(block["id"], block["name"], block["input"])
            case {"type": "tool_result", "content": content}:
                output = (
                    content if isinstance(content, str) else _message("user", content)["content"]
                )
                yield items.function_output(block["tool_use_id"], output)


def _message(role, content):
    kind = "output_text" if role == "assistant" else "input_text"
    parts = []
    for part in [{"text": content}] if isinstance(content, str) else content:
        match part:
            case {"text": text}:
                parts.append({"type": kind, "text": text})
            case {"image_url": {"url": url}}:
                parts.append({"type": "input_image", "image_url": url, "detail": "auto"})
            case {"source": {"media_type": media_type, "data": data}}:
                url = f"data:{media_type};base64,{data}"
                parts.append({"type": "input_image", "image_url": url, "detail": "auto"})
    return {"type": "message", "role": role, "content": parts}


def framed(events):
    """Frame events as a stream, with the names that the Messages API's clients need."""
    return "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
