"""This module keeps track of the ways in which compatible servers differ."""

import hashlib
import json
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from askhop.core.model import ModelRequest
from askhop.core.records import Message
from askhop.models.errors import ModelError
from askhop.models.past_calls import rename_calls, write_calls_as_text
from askhop.models.providers import host_of, identify_provider
from askhop.settings import ModelSettings

log = logging.getLogger(__name__)

CACHE_CONTROL = {"type": "ephemeral"}
# A request can do without these parameters.
_OPTIONAL = re.compile(
    r"\b(max_completion_tokens|max_output_tokens|max_tokens|temperature|stream_options|phase|cache_control"
    r"|prompt_cache_(?:breakpoint|options|key)|reasoning_effort|reasoning_content|reasoning_details|reasoning|thinking"
    r"|chat_template_kwargs|^include|(?<=')include)\b"
)
_SCHEMA = re.compile(
    r"response_(format|schema)|json_schema|json_object|(text|output_config)\.format|structured output|json mode", re.I
)
_MISSING = re.compile(r"missing|must be passed", re.I)
_CALL_ID = re.compile(r"call.id|tool_(use|calls\[\d+\])\.id", re.I)
# Mistral takes only the first kind of id, and OpenAI and Anthropic the second.
_SHORT_ID, _PLAIN_ID, _ANY_ID = re.compile(r"[A-Za-z0-9]{9}"), re.compile(r"[\w-]{1,40}", re.A), re.compile(r".+")
_REFUSED = {"anthropic": {"json_object"}}
_REQUIRED = {"deepseek": {"reasoning_content"}, "google": {"thought_signature"}}


def is_continued(request: ModelRequest) -> bool:
    """Return whether a later request is likely to start with this one. If not, writing it to a cache only costs."""
    return bool(request.tools) or any(
        message.role == "assistant" and not message.is_example for message in request.messages
    )


class Dialect:
    """A Dialect holds the habits of one server and its model, as the settings, refusals and replies show them."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.author = f"{settings.name} at {host_of(settings.base_url)}"
        """This name marks the opaque fields that the model wrote."""
        self.provider = identify_provider(settings.base_url)
        self.refused = set(_REFUSED.get(self.provider, ()))
        self.required = set(_REQUIRED.get(self.provider, ()))
        self.refused_tools: set[str] = set()
        """These are the names of the tools whose schemas the server has refused."""
        self.uses_messages = settings.api == "messages" or (settings.api == "auto" and self.provider == "anthropic")
        if settings.api == "responses" or (settings.api == "auto" and self.provider == "openai"):
            self.required.add("responses")
        # `transformers serve` reads the calls of only a few families of model, and ignores the others' in silence.
        if settings.tools == "off" or (settings.tools == "auto" and settings.local):
            self.refused.add("tools")
        self.thinks = self.uses_responses or self.uses_messages
        self.starts_in_thinking: bool | None = None
        """This says whether the chat template writes the opening tag. It is None while that is not known."""
        self.foreign_cost = 1.0
        """This is `ModelProfile.foreign_cost`, as the server's count of a recent prompt has shown it."""

    @property
    def uses_responses(self) -> bool:
        return "responses" in self.required and "responses" not in self.refused

    def drop_refused(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that are set, and that the server has not refused."""
        return {name: value for name, value in fields.items() if value is not None and name not in self.refused}

    def adapt_calls(self, request: ModelRequest) -> list[Message]:
        """Return the request's messages, with their calls in a form that the server takes."""
        has_calls = any(message.tool_calls for message in request.messages)
        if has_calls and not request.tools and self.refused & {"tools", "calls_without_tools"}:
            return write_calls_as_text(request.messages)
        is_strict = self.uses_responses or self.uses_messages or self.provider == "openai"
        valid_id = _SHORT_ID if "short_ids" in self.required else _PLAIN_ID if is_strict else _ANY_ID
        return rename_calls(request.messages, valid_id)

    def place_instructions(self, messages: list[Message]) -> list[Message]:
        """Move the instructions into the user's first message, if the server has no system role."""
        if "system" not in self.refused:
            return messages
        instructions = [message.content for message in messages if message.role == "system"]
        rest = [message for message in messages if message.role != "system"]
        first = rest.pop(0) if rest and rest[0].role == "user" else Message("user", "")
        return [replace(first, content="\n\n".join([*instructions, first.content])), *rest]

    @property
    def _takes_breakpoints(self) -> bool:
        return (self.provider == "openai" or self.uses_responses) and "prompt_cache_breakpoint" not in self.refused

    def cache_mark(self, message: Message, request: ModelRequest) -> dict[str, Any]:
        """Return the field that lets OpenAI's cache end at a message.

        A mark never moves, so a message is sent the same way each time. The server writes only the latest few.
        """
        is_sent_again = message.role == "system" or (message.role != "assistant" and is_continued(request))
        return {"prompt_cache_breakpoint": {"mode": "explicit"}} if self._takes_breakpoints and is_sent_again else {}

    def cache_fields(self, request: ModelRequest) -> dict[str, Any]:
        """Return the fields that turn a provider's cache on, and route requests that start alike to the same one."""
        key = hashlib.sha256(request.messages[0].content.encode(errors="replace")).hexdigest()[:32]
        if self.provider == "openrouter":
            return {"session_id": key, "cache_control": CACHE_CONTROL if is_continued(request) else None}
        if self._takes_breakpoints:
            return {"prompt_cache_key": key, "prompt_cache_options": {"mode": "explicit"}}
        return {"prompt_cache_key": key} if self.provider == "openai" else {}

    def schema_format(self, messages: Sequence[Message]) -> str | None:
        """Return the strictest way to ask for JSON that the server takes."""
        if "json_schema" not in self.refused:
            return "json_schema"
        # Servers refuse this mode for a prompt that does not speak of JSON.
        asks_for_json = any("json" in message.content.lower() for message in messages)
        return "json_object" if asks_for_json and "json_object" not in self.refused else None

    def learn(self, error: ModelError, body: dict[str, Any]) -> None:
        """Note what an error says against the request that was sent."""
        if "input" in body and self.settings.api == "auto" and self._refuses_responses(error):
            self.refused.add("responses")
        elif tool := _find_refused_tool(error, body):
            log.warning("The model server refuses the schema of the tool %s, so it is left out", tool)
            self.refused_tools.add(tool)
        elif "tools" in body and "reasoning_effort" in error.text:
            self._learn_tools_need_no_reasoning(body)
        elif "thought_signature" in error.text:
            self.required.add("thought_signature")
        elif error.status in (400, 422) and _CALL_ID.search(error.text):
            self.required.add("short_ids")
        elif "role 'user' after role 'tool'" in error.text:
            self.required.add("reply_to_results")
        elif "reasoning_content" in error.text and _MISSING.search(error.text):
            self.required.add("reasoning_content")
        elif error.refuses_system_role:
            self.refused.add("system")
        elif (sent := _find_schema_format(body)) and _SCHEMA.search(error.text):
            self.refused.add(sent["type"])
        elif name := _refused_parameter(error, body):
            self.refused.add(name)
        elif error.refuses_tools and self.settings.tools == "auto":
            self.refused.add("tools")
        elif error.status in (400, 422) and "tools" not in body and "tool" in error.message.lower():
            self.refused.add("calls_without_tools")

    def _learn_tools_need_no_reasoning(self, body: dict[str, Any]) -> None:
        """Find a way to offer tools to OpenAI's models, which take them on chat completions only without reasoning."""
        if self.settings.api == "auto" and "responses" not in self.refused:
            self.required.add("responses")
        elif "reasoning_effort" not in body:
            self.required.add("no_reasoning")
        elif "no_reasoning" not in self.required and "reasoning_effort" not in self.settings.extra:
            self.refused.add("reasoning_effort")
        elif self.settings.tools == "auto":
            self.refused.add("tools")

    def _refuses_responses(self, error: ModelError) -> bool:
        no_endpoint = error.status in (404, 405, 501) and not error.unknown_model
        return no_endpoint or error.parameter in self.settings.extra


def _find_refused_tool(error: ModelError, body: dict[str, Any]) -> str | None:
    """Return the one tool of several whose schema an error blames, by its name or its position."""
    names: list[str] = [tool.get("function", tool)["name"] for tool in body.get("tools", [])]
    if len(names) < 2 or error.status not in (400, 422) or "schema" not in error.text.lower():
        return None
    position = re.search(r"\btools[\[.](\d{1,4})", error.text)
    if position and int(position[1]) < len(names):
        return names[int(position[1])]
    return next((name for name in names if f"function '{name}'" in error.message), None)


def _find_schema_format(body: dict[str, Any]) -> Any:
    return body.get("response_format") or (body.get("text") or body.get("output_config") or {}).get("format")


def _refused_parameter(error: ModelError, body: dict[str, Any]) -> str | None:
    if error.status not in (400, 422) or error.refuses_tools:
        return None
    sent = json.dumps(body)
    return next((name for name in _OPTIONAL.findall(f"{error.parameter} {error.text}") if f'"{name}":' in sent), None)
