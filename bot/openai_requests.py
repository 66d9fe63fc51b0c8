"""This module reads a request for a chat completion in OpenAI's format, and refuses what askhop cannot honour."""

import base64
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from askhop.core.pictures import find_picture_type
from askhop.core.strings import sanitize_text

MAX_MESSAGES = 2000

# A client sends our answers back with the files that were in them.
_EMBEDDED_FILE = re.compile(r"(?<=\])\(data:[\w/.+-]{1,100};base64,[A-Za-z0-9+/=]*\)")
_TYPES = {401: "authentication_error", 429: "insufficient_quota", 502: "server_error", 503: "server_error"}


class ApiError(Exception):
    """An ApiError is a refusal, with its HTTP status and its body in OpenAI's shape."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        kind = _TYPES.get(status, "invalid_request_error")
        self.status, self.body = status, {"error": {"message": message, "type": kind, "param": param, "code": code}}


@dataclass
class ClientTurn:
    """A ClientTurn is what the user said between two answers, and the answer that followed."""

    question: str = ""
    pictures: list[bytes] = field(default_factory=list)
    answer: str = ""


@dataclass(frozen=True)
class ChatRequest:
    model: str
    instructions: tuple[str, ...]
    exchanges: list[ClientTurn]
    """The last one is to be answered."""
    stream: bool
    include_usage: bool


class _Picture(BaseModel):
    url: str


class _Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: _Picture = _Picture(url="")


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: list[_Part] = []

    @field_validator("content", mode="before")
    @classmethod
    def _as_parts(cls, content: object) -> object:
        return [{"type": "text", "text": content or ""}] if isinstance(content, str | None) else content


class _Body(BaseModel):
    model: str
    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    n: Literal[1] | None = None
    tools: list[Any] | None = None
    functions: list[Any] | None = None
    response_format: dict[str, Any] | None = None


def parse_request(raw: bytes, max_length: int) -> ChatRequest:
    """Read a request's body, or raise ApiError. The last question may have `max_length` characters."""
    try:
        body = _Body.model_validate_json(raw)
    except ValidationError as error:
        first = error.errors()[0]
        param = ".".join(map(str, first["loc"]))
        raise ApiError(400, "invalid_value", f"{param or 'The body'}: {first['msg']}.", param or None) from None
    if body.tools or body.functions:
        raise ApiError(400, "unsupported_parameter", "askhop calls its own tools, and none of a client's.", "tools")
    if (body.response_format or {}).get("type", "text") != "text":
        raise ApiError(400, "unsupported_parameter", "askhop answers only in Markdown text.", "response_format")
    instructions, exchanges = [], [ClientTurn()]
    for message in body.messages:
        text = sanitize_text("\n\n".join(part.text for part in message.content if part.text)).strip()
        pictures = [_decode_picture(part.image_url.url) for part in message.content if part.type == "image_url"]
        if pictures and message.role != "user":
            raise ApiError(400, "invalid_value", "Only a user's message can have a picture.", "messages")
        if message.role == "user":
            if exchanges[-1].answer:
                exchanges.append(ClientTurn())
            exchanges[-1].question = f"{exchanges[-1].question}\n\n{text}".strip()
            exchanges[-1].pictures += pictures
        elif message.role == "assistant":
            exchanges[-1].answer = f"{exchanges[-1].answer}\n\n{_EMBEDDED_FILE.sub('', text)}".strip()
        elif text:
            instructions.append(text)
    last = exchanges[-1]
    if last.answer or not (last.question or last.pictures):
        raise ApiError(400, "invalid_value", "The last message must be the user's, and not empty.", "messages")
    if len(last.question) + sum(map(len, instructions)) > max_length:
        cause = f"The last message and the system messages may have up to {max_length:,} characters together."
        raise ApiError(400, "context_length_exceeded", cause, "messages")
    include_usage = bool((body.stream_options or {}).get("include_usage"))
    return ChatRequest(body.model, tuple(instructions), exchanges, bool(body.stream), include_usage)


def _decode_picture(url: str) -> bytes:
    try:
        data = base64.b64decode(url.partition(";base64,")[2]) if url.startswith("data:") else b""
    except ValueError:
        data = b""
    if not find_picture_type(data):
        cause = "A picture must be a PNG, JPEG, WebP or GIF in a base64 data: URL. No other address is fetched."
        raise ApiError(400, "invalid_image", cause, "messages")
    return data
