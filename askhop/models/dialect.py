"""This module keeps track of the ways in which compatible servers differ."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from askhop.core.records import Message
from askhop.models.errors import ModelError, host_of
from askhop.settings import ModelSettings

OPENAI_HOST = "api.openai.com"
# A request can do without these parameters.
_OPTIONAL = re.compile(
    r"\b(max_completion_tokens|max_output_tokens|max_tokens|temperature|stream_options|prompt_cache_breakpoint"
    r"|reasoning_effort|reasoning_content|reasoning_details|reasoning|chat_template_kwargs|^include|(?<=')include)\b"
)
_SCHEMA = re.compile(r"response_(format|schema)|json_schema|json_object|text\.format|structured output|json mode", re.I)
_MISSING = re.compile(r"missing|must be passed", re.I)


class Dialect:
    """A Dialect holds the habits of one server and its model, as the settings, refusals and replies show them."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        host = host_of(settings)
        self.author = f"{settings.name} at {host}"
        """This name marks the opaque fields that the model wrote."""
        self.is_openai = host == OPENAI_HOST
        self.refused: set[str] = {"json_schema"} if host == "api.anthropic.com" else set()
        self.required: set[str] = {"reasoning_content"} if host == "api.deepseek.com" else set()
        if settings.api == "responses" or (settings.api == "auto" and self.is_openai):
            self.required.add("responses")
        # `transformers serve` reads the calls of only a few families of model, and ignores the others' in silence.
        if settings.tools == "off" or (settings.tools == "auto" and settings.local):
            self.refused.add("tools")
        self.thinks = self.uses_responses
        self.starts_in_thinking: bool | None = None
        """This says whether the chat template writes the opening tag. It is None while that is not known."""
        self.foreign_cost = 1.0
        """This is `ModelProfile.foreign_cost`, as the server's count of a recent prompt has shown it."""

    @property
    def uses_responses(self) -> bool:
        return "responses" in self.required and "responses" not in self.refused

    def drop_refused(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name not in self.refused}

    def opaque_fields(self, message: Message) -> dict[str, Any]:
        return message.opaque.fields if message.opaque and message.opaque.model == self.author else {}

    def place_instructions(self, messages: list[Message]) -> list[Message]:
        """Move the instructions into the user's first message, if the server has no system role."""
        if "system" not in self.refused:
            return messages
        instructions = [message.content for message in messages if message.role == "system"]
        rest = [message for message in messages if message.role != "system"]
        first = rest.pop(0) if rest and rest[0].role == "user" else Message("user", "")
        return [replace(first, content="\n\n".join([*instructions, first.content])), *rest]

    def cache_breakpoints(self, messages: Sequence[Message]) -> set[int]:
        """Return the positions at which the instructions and the history end, since the next turn sends them again."""
        if not (self.is_openai or self.uses_responses) or "prompt_cache_breakpoint" in self.refused:
            return set()
        questions = [i for i, message in enumerate(messages) if message.role == "user"]
        # Of two earlier questions, one reads what the last turn cached, and the other writes for the next.
        return {*questions[-3:-1], *([0] if messages[0].role == "system" else [])}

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
        elif "tools" in body and "reasoning_effort" in error.text:
            self._learn_tools_need_no_reasoning(body)
        elif "thought_signature" in error.text:
            self.required.add("thought_signature")
        elif "reasoning_content" in error.text and _MISSING.search(error.text):
            self.required.add("reasoning_content")
        elif error.refuses_system_role:
            self.refused.add("system")
        elif (sent := body.get("response_format") or body.get("text", {}).get("format")) and _SCHEMA.search(error.text):
            self.refused.add(sent["type"])
        elif name := _refused_parameter(error, body):
            self.refused.add(name)
        elif error.refuses_tools and self.settings.tools == "auto":
            self.refused.add("tools")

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


def _refused_parameter(error: ModelError, body: dict[str, Any]) -> str | None:
    if error.status not in (400, 422) or error.refuses_tools:
        return None
    sent = json.dumps(body)
    return next((name for name in _OPTIONAL.findall(f"{error.parameter} {error.text}") if f'"{name}":' in sent), None)
