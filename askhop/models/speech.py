"""Speech to text, through an OpenAI-compatible transcription server."""

import asyncio

import openai

from askhop.locales.catalogue import Failure
from askhop.models.connection import connect
from askhop.models.errors import ModelError
from askhop.models.quota import Quota
from askhop.settings import Settings
from askhop.text.tokens import estimate
from memory.usage import Spent


async def transcribe(settings: Settings, quota: Quota, name: str, audio: bytes) -> str:
    model, url = settings.senses.transcription_model, settings.senses.transcription_url or settings.model.base_url
    if not model:
        raise Failure("cannot_hear")
    variable = settings.key_variable(url) or "TRANSCRIPTION_API_KEY"
    await quota.check()
    try:
        async with (
            asyncio.timeout(settings.model.timeout),
            connect(url, variable, required=False) as client,
        ):
            reply = await client.with_options(max_retries=2).audio.transcriptions.create(
                file=(name, audio), model=model
            )
    except TimeoutError:
        raise Failure("model_slow", seconds=settings.model.timeout) from None
    except openai.APIError as error:
        cause = ModelError(getattr(error, "status_code", 0), error.body)
        if cause.status in (400, 404, 405, 415, 422, 501):
            raise Failure("cannot_hear") from None
        raise cause.to_failure(
            settings.model.model_copy(update={"base_url": url, "api_key_variable": variable})
        ) from None
    if not (text := str(getattr(reply, "text", None) or "").strip()):
        raise Failure("no_speech")
    await quota.charge(Spent(model, getattr(getattr(reply, "usage", None), "total_tokens", None) or estimate(text)))
    return text
