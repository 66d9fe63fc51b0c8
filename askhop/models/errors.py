"""Reads the many ways in which compatible servers say no."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from askhop.locales.catalogue import Failure
from askhop.runtime.logs import redact
from askhop.settings import ModelSettings
from strategies.text import clip

_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance|credit)|credit.balance|spend.limit|billing_", re.I)
_OVERFLOW = re.compile(r"context[_ ](length|size|window)|maximum context|prompt is too long", re.I)
_CONTEXT_SIZE = re.compile(r"(?:n_ctx\W+|maximum context length is )(\d+)")
_NO_MODEL = re.compile(r"model_not_found|model.{0,80}(not found|not exist)|not a valid model", re.I)
_PARAMETER = re.compile(r"\b(max_completion_tokens|max_tokens|temperature|stream_options)\b")


@dataclass
class Refusal(Exception):
    """A request that gave no whole reply. The status is 0 when no server answered."""

    status: int
    body: object = ""
    retry_after: float = 0

    def __post_init__(self) -> None:
        if isinstance(self.body, list) and self.body:
            self.body = self.body[0]
        if isinstance(self.body, dict):
            self.body = self.body.get("error", self.body)
        # An error inside a 200 may carry its real status.
        if self.status == 200 and isinstance(code := self._field("code"), int):
            self.status = code

    @property
    def overflow(self) -> bool:
        return self.status == 413 or bool(_OVERFLOW.search(str(self.body)))

    @property
    def context_size(self) -> int | None:
        match = _CONTEXT_SIZE.search(str(self.body))
        return int(match[1]) if match else None

    @property
    def parameters(self) -> list[str]:
        """The optional parameters that the server names, the likeliest culprit first."""
        return _PARAMETER.findall(f"{self._field('param')} {self.body}") if self.status in (400, 422) else []

    @property
    def about_images(self) -> bool:
        return bool(re.search(r"image|vision|multi-?modal|content.{0,40}string", str(self.body), re.I))

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(str(self.body)))

    @property
    def passing(self) -> bool:
        return not self.no_credit and (self.status in (0, 200, 408, 409, 429) or self.status >= 500)

    def failure(self, settings: ModelSettings) -> Failure:
        host = urlsplit(settings.base_url).netloc.rpartition("@")[2]
        if self.no_credit:
            return Failure("model_credit")
        if self.status == 401:
            return Failure("model_key", variable=settings.api_key_variable or "OPENAI_API_KEY")
        if self.overflow:
            return Failure("model_overflow")
        if self.status == 404 or _NO_MODEL.search(str(self.body)):
            return Failure("model_unknown", host=host, name=settings.name)
        if self.passing:
            return Failure({0: "model_down", 200: "model_broken"}.get(self.status, "model_busy"), host=host)
        return Failure("model_refused", cause=clip(redact(str(self._field("message") or self.body)), 200))

    def _field(self, name: str) -> object:
        return self.body.get(name) if isinstance(self.body, dict) else None
