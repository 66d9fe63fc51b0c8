"""This module reads a model server's errors, in the many ways in which compatible servers word them."""

import re
from collections.abc import Mapping
from functools import partial

from askhop.core.strings import clip
from askhop.core.translator import Failure
from askhop.models.providers import host_of
from askhop.runtime.logs import redact
from askhop.settings import ModelSettings

_pattern = partial(re.compile, flags=re.I)
_NO_CREDIT = _pattern(
    r"insufficient[_ ](quota|balance|credit)|credit.balance|spend(ing)?.limit|billing_|key limit|API usage limits"
)
_BAD_KEY = _pattern(r"api.key.{0,20}(not valid|invalid|expired)|(invalid|incorrect).api.key")
# "Request too large" is one request that passes the limit for a minute, so waiting is no use.
_OVERFLOW = _pattern(
    r"context[_ ](length|size|window)|maximum context|(prompt|input) is too long|input token count|request too large"
)
_CONTEXT_SIZE = _pattern(r"(?:n_ctx\W+|maximum context length is |tokens > |tokens allowed \(|too large.*?Limit )(\d+)")
_NO_MODEL = _pattern(r"model_not_found|model.{0,80}(not found|not exist)|not a valid model")
_RETRY_DELAY = _pattern(r"(?:retryDelay\W+|try again in )((?:\d+(?:\.\d+)?(?:ms|[hms]))+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_POLICY = _pattern(r"invalid_prompt|_policy|policy_violation|content_filter")
_STALE_REASONING = _pattern(r"encrypted.content|invalid\W+signature|thinking\W+blocks?\b")
# An error inside a 200 has a word for its code. These are the statuses that such words stand for.
_STATUSES = {
    _pattern(r"rate_limit|too_many"): 429,
    _pattern(r"overload|server_error|api_error|slow_down|unavailable|timeout"): 503,
    _pattern(r"invalid|policy|image|mismatch"): 400,
}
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

    def __init__(self, status: int, body: object = "", headers: Mapping[str, str] | None = None) -> None:
        if isinstance(body, list) and body:
            body = body[0]
        if isinstance(body, dict):
            body = body.get("error") or body
        fields = body if isinstance(body, dict) else {}
        self.text = str(body)
        self.message = str(fields.get("message") or body)
        self.parameter = str(fields.get("param") or "")
        self.status = _find_real_status(fields) if status == 200 else status
        self.retry_after = _find_delay(headers or {}, self.text)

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
        # An error about the account or the model's name may quote a name that has "vision" in it.
        has_other_cause = self.status in (401, 403, 429) or self.no_credit or self.unknown_model
        return not has_other_cause and bool(_IMAGES.search(self.text))

    @property
    def stale_reasoning(self) -> bool:
        """This says whether reasoning that was sent back is refused, as it is once what came before it has changed."""
        return self.status == 400 and bool(_STALE_REASONING.search(self.text))

    @property
    def unexplained(self) -> bool:
        """This says whether the request was refused for no cause that is known here."""
        causes = _POLICY, _NO_CREDIT, _BAD_KEY, _NO_MODEL, _NO_TOOLS, _OVERFLOW, _IMAGES
        return self.status in (400, 422) and not self.retryable and not any(c.search(self.text) for c in causes)

    @property
    def day_is_spent(self) -> bool:
        # Gemini names a short delay even then.
        return self.status == 429 and "PerDay" in self.text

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
        return passes and not (self.no_credit or self.day_is_spent or self.overflow or self.refuses_tools)

    @property
    def asks_to_wait(self) -> bool:
        return bool(self.retry_after or _LOADING.search(self.text))

    def to_failure(self, settings: ModelSettings) -> Failure:
        host = host_of(settings.base_url)
        if self.no_credit:
            return ModelUnavailable("model_credit")
        if self.day_is_spent:
            return ModelUnavailable("model_day_spent")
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


def _find_real_status(fields: dict[str, object]) -> int:
    code = fields.get("code") or fields.get("type")
    if isinstance(code, int):
        return code
    return next((status for words, status in _STATUSES.items() if words.search(str(code))), 200)


def _find_delay(headers: Mapping[str, str], text: str) -> float:
    """Return the seconds that a server asks us to wait, in a header or in its message, or 0."""
    for name, unit in (("retry-after-ms", "ms"), ("retry-after", "s")):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * _SECONDS[unit]
    delay = _RETRY_DELAY.search(text)
    parts = re.findall(r"([\d.]+)(ms|[hms])", delay[1].lower()) if delay else []
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
