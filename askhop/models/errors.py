"""This module reads a model server's errors, in the many ways in which compatible servers word them."""

import re
from functools import partial
from urllib.parse import urlsplit

from askhop.core.strings import clip
from askhop.core.translator import Failure
from askhop.runtime.logs import redact
from askhop.settings import ModelSettings

_pattern = partial(re.compile, flags=re.I)
_NO_CREDIT = _pattern(r"insufficient[_ ](quota|balance|credit)|credit.balance|spend(ing)?.limit|billing_|key limit")
_BAD_KEY = _pattern(r"api.key.{0,20}(not valid|invalid|expired)|(invalid|incorrect).api.key")
_OVERFLOW = _pattern(r"context[_ ](length|size|window)|maximum context|(prompt|input) is too long|input token count")
_CONTEXT_SIZE = _pattern(r"(?:n_ctx\W+|maximum context length is |tokens > |tokens allowed \()(\d+)")
_NO_MODEL = _pattern(r"model_not_found|model.{0,80}(not found|not exist)|not a valid model")
_RETRY_DELAY = _pattern(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_LOADING = _pattern(r"loading (the )?model|model.{0,40}loading")
_IMAGES = _pattern(r"image|vision|multi-?modal|content.{0,40}string")
_NO_SYSTEM_ROLE = _pattern(
    r"system\W{0,2}(role|message|prompt)s?.{0,20}(not |un)(supported|allowed)"
    r"|not support\W{1,3}system|developer instruction is not enabled"
)
# A fault in one tool's schema, or in one call, is no refusal of tools as such.
_TOOLS = r"(tools(?![\[.]\w)|tool[ _](use|choice|calling)|tool calls|function[ _]call(ing|s))\b"
_NO_TOOLS = _pattern(
    rf"(not support|n't support|that supports?|unsupported( param\w*)?|un(known|recognized) [\w ]{{0,30}})\W+{_TOOLS}"
    rf"|{_TOOLS}\W+(param\w* )?((is|are) )?(currently )?(not (\w+ )?(supported|enabled|available|allowed)|unsupported)"
    r"|--jinja|enable-auto-tool-choice|extra_forbidden.{0,30}'tools'[\])]"
)


class ModelUnavailable(Failure):
    """ModelUnavailable is a failure of the server or the account, so another model may well answer."""


class ModelError(Exception):
    """A ModelError is a request that gave no whole reply. Its status is 0 for no answer, and 200 for a broken one."""

    def __init__(self, status: int, body: object = "", retry_after: str = "") -> None:
        if isinstance(body, list) and body:
            body = body[0]
        if isinstance(body, dict):
            body = body.get("error") or body
        fields = body if isinstance(body, dict) else {}
        self.text = str(body)
        self.message = str(fields.get("message") or body)
        self.parameter = str(fields.get("param") or "")
        # An error inside a 200 may carry its real status.
        self.status: int = fields["code"] if status == 200 and isinstance(fields.get("code"), int) else status
        delay = _RETRY_DELAY.search(self.text)
        self.retry_after = float(retry_after if retry_after.isdecimal() else delay[1] if delay else 0)

    @property
    def overflow(self) -> bool:
        return self.status == 413 or bool(_OVERFLOW.search(self.text))

    @property
    def context_tokens(self) -> int:
        """This is the size of the context that the error states, or 0."""
        match = _CONTEXT_SIZE.search(self.text)
        return int(match[1]) if match else 0

    @property
    def refuses_tools(self) -> bool:
        return bool(_NO_TOOLS.search(self.text))

    @property
    def refuses_system_role(self) -> bool:
        return bool(_NO_SYSTEM_ROLE.search(self.text))

    @property
    def about_images(self) -> bool:
        return bool(_IMAGES.search(self.text))

    @property
    def unknown_model(self) -> bool:
        return bool(_NO_MODEL.search(self.text))

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(self.text))

    @property
    def retryable(self) -> bool:
        # Groq answers 400 where the model wrote a call that it cannot parse.
        passes = self.status in (0, 200, 408, 409, 429) or self.status >= 500 or "tool_use_failed" in self.text
        return passes and not (self.no_credit or self.overflow or self.refuses_tools)

    @property
    def asks_to_wait(self) -> bool:
        return bool(self.retry_after or _LOADING.search(self.text))

    def to_failure(self, settings: ModelSettings) -> Failure:
        host = host_of(settings)
        if self.no_credit:
            return ModelUnavailable("model_credit")
        if self.status == 401 or _BAD_KEY.search(self.text):
            return ModelUnavailable("model_key", variable=settings.api_key_variable or "OPENAI_API_KEY")
        if self.overflow:
            return Failure("model_overflow")
        if (self.status == 404 or self.unknown_model) and not self.refuses_tools:
            return ModelUnavailable("model_unknown", host=host, name=settings.name)
        if self.retryable:
            return ModelUnavailable({0: "model_down", 200: "model_broken"}.get(self.status, "model_busy"), host=host)
        kind = ModelUnavailable if self.status == 403 else Failure
        return kind("model_refused", cause=clip(redact(self.message), 200))


def host_of(settings: ModelSettings) -> str:
    """Return the server's host and port, without any password."""
    return urlsplit(settings.base_url).netloc.rpartition("@")[2]
