"""These rules refuse what real model servers refuse in a request, in their own words."""

import itertools
import json
import re

SKIP_SIGNATURE = "skip_thought_signature_validator"


def faults(body, provider, written):
    """Yield each reason to answer 400. `written` has the signature or reasoning item that came with each call."""
    if (
        provider == "openai"
        and "temperature" in body
        and "none" not in (body.get("reasoning_effort"), body.get("reasoning", {}).get("effort"))
    ):
        yield "Unsupported parameter: 'temperature' is not supported with this model."
    if "input" in body:
        yield from _responses_faults(body, written)
        return
    yield from _tool_faults([tool["function"] for tool in body["tools"]] if "tools" in body else None)
    yield from _conversation_faults(body["messages"])
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    if provider == "openai" and "tools" in body and body.get("reasoning_effort") != "none":
        yield (
            f"Function tools with reasoning_effort are not supported for {body['model']} in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        )
    if provider == "anthropic" and body.get("response_format", {}).get("type") == "json_object":
        yield "response_format.type: Input should be 'json_schema'"
    if provider == "mistral":
        yield from _mistral_faults(body["messages"])
    if provider == "deepseek":
        if "tools" in body and not all(reply.get("reasoning_content") for reply in replies):
            yield "The `reasoning_content` in the thinking mode must be passed back to the API."
        if body.get("response_format", {}).get("type") == "json_schema":
            yield "This response_format type is unavailable now"
    for reply in replies:
        yield from _signature_faults(reply, provider, written)


def _mistral_faults(messages):
    for before, message in itertools.pairwise(messages):
        if (before["role"], message["role"]) == ("tool", "user"):
            yield "Unexpected role 'user' after role 'tool'"
        for call in message.get("tool_calls", []):
            if not re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]):
                yield f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."


def _tool_faults(tools):
    if tools == []:
        yield "Invalid 'tools': empty array. Expected an array with minimum length 1."
    for index, tool in enumerate(tools or []):
        if not re.fullmatch(r"[\w-]{1,64}", tool["name"], re.ASCII):
            yield f"Invalid 'tools[{index}].function.name': string does not match pattern."
        if tool["parameters"].get("type") != "object":
            yield f"Invalid schema for function '{tool['name']}': schema must be a JSON Schema of 'type: \"object\"'."
        yield from (f"Invalid schema for function '{tool['name']}': {fault}" for fault in _schema_faults(tool))
    if tools and len({tool["name"] for tool in tools}) < len(tools):
        yield "Tool names must be unique."


def _schema_faults(tool):
    schema = tool["parameters"]
    if "properties" not in schema:
        yield "object schema missing properties."
    if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
        yield "schema must not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
    if any(part.get("type") == "array" and "items" not in part for part in schema.get("properties", {}).values()):
        yield "array schema missing items."


def _conversation_faults(messages):
    waiting, seen = set(), set()
    for message in [*messages, {"role": "end", "content": ""}]:
        calls = message.get("tool_calls", [])
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
            waiting.discard(message.get("tool_call_id"))
        elif waiting:
            yield f"An assistant message with 'tool_calls' must be followed by a response to each: {sorted(waiting)}"
        if message["role"] != "user" and '"type": "image_url"' in json.dumps(message):
            yield "Image URLs are only allowed for messages with role 'user'."
        if message.get("content") is None and not calls:
            yield "Invalid value for 'content': expected a string, got null."
        for call in calls:
            if not call["id"] or call["id"] in seen:
                yield f"Duplicate or empty id in 'tool_calls': '{call['id']}'"
            if not _is_object(call["function"]["arguments"]):
                yield "invalid tool call arguments"
            waiting.add(call["id"])
            seen.add(call["id"])


def _signature_faults(reply, provider, written):
    first = (reply.get("tool_calls") or [{}])[0]
    signature = first.get("extra_content", {}).get("google", {}).get("thought_signature")
    if provider == "gemini" and first and signature not in (written.get(first["id"], ""), SKIP_SIGNATURE):
        yield "Function call is missing a thought_signature in functionCall parts."
    signatures = [detail.get("signature") for detail in reply.get("reasoning_details", [])]
    if provider == "openrouter" and first.get("id") in written and signatures != [written[first["id"]]]:
        yield "Invalid `signature` in `thinking` block"
    if (signature and provider != "gemini") or ("reasoning_details" in reply and provider != "openrouter"):
        yield "Extra inputs are not permitted"


def _responses_faults(body, written):
    items = body["input"]
    yield from _tool_faults(body.get("tools"))
    for name in body.keys() & {"messages", "max_tokens", "stream_options", "response_format", "reasoning_effort"}:
        yield f"Unknown parameter: '{name}'."
    calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
    outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    for call_id in set(calls) - set(outputs):
        yield f"No tool output found for function call {call_id}."
    for call_id in set(outputs) - set(calls):
        yield f"No tool call found for function call output with call_id {call_id}."
    ids = {item.get("id") for item in items}
    for item in items:
        if item.get("type") == "reasoning" and not item.get("encrypted_content") and body.get("store") is False:
            yield f"Item with id '{item['id']}' not found. Items are not persisted when `store` is set to false."
        if item.get("id") in written and written[item["id"]] not in ids:
            yield f"Item '{item['id']}' of type 'function_call' was provided without its required 'reasoning' item."
    if len(set(calls)) < len(calls) or any(len(call_id) > 64 for call_id in calls):
        yield "Invalid 'input': each call_id must be unique, and at most 64 characters long."


def _is_object(arguments):
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False
