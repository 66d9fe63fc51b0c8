"""This module turns speech into text, through an OpenAI-compatible transcription server."""

import asyncio
import re
from io import BytesIO
from pathlib import PurePosixPath

import openai

from askhop.core.strings import clip
from askhop.core.tokens import estimate_tokens
from askhop.core.translator import Failure
from askhop.models.connection import connect
from askhop.models.errors import ModelError
from askhop.models.prices import look_up_price
from askhop.models.quota import Quota
from askhop.runtime.logs import redact
from askhop.settings import Settings
from memory.usage import Spent

_SIGNATURES = re.compile(
    rb"(?P<ogg>OggS)|(?P<flac>fLaC)|(?P<wav>RIFF)|(?P<webm>\x1aE\xdf\xa3)|(?P<mp4>....ftyp)"
    rb"|(?P<mp3>ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb])",
    re.S,
)
_BAD_FILE = re.compile(r"file|decod|corrupt|too (short|long|large)|audio.{0,20}format|invalid (audio|data)", re.I)


async def transcribe(settings: Settings, quota: Quota, name: str, audio: bytes) -> str:
    model, url = settings.senses.transcription_model, settings.senses.transcription_url or settings.model.base_url
    if not model:
        raise Failure("cannot_hear")
    # Telegram gives no length for a file, and only the sender's word for that of music.
    if await asyncio.to_thread(_measure_seconds, audio) > settings.senses.voice_seconds:
        raise Failure("voice_long", seconds=settings.senses.voice_seconds)
    variable = settings.key_variable(url) or "TRANSCRIPTION_API_KEY"
    await quota.check()
    try:
        async with (
            asyncio.timeout(settings.model.timeout),
            connect(url, variable, required=False) as client,
        ):
            reply = await client.with_options(max_retries=2).audio.transcriptions.create(
                file=(_name_by_format(name, audio), audio), model=model
            )
    except TimeoutError:
        raise Failure("model_slow", seconds=settings.model.timeout) from None
    except openai.APIError as error:
        cause = ModelError(getattr(error, "status_code", 0), error.body)
        blames_file = _BAD_FILE.search(cause.message) and not re.search(r"\bmodel\b", cause.message, re.I)
        if cause.status == 413 or (cause.status in (400, 415, 422, 500) and blames_file):
            raise Failure("bad_sound", cause=clip(redact(cause.message), 200)) from None
        if cause.status in (400, 404, 405, 415, 422, 501):
            raise Failure("cannot_hear") from None
        raise cause.to_failure(
            settings.model.model_copy(update={"base_url": url, "api_key_variable": variable})
        ) from None
    if not (text := str(getattr(reply, "text", None) or "").strip()):
        raise Failure("no_speech")
    used = getattr(reply, "usage", None)
    seconds = getattr(used, "seconds", 0)
    cost = sum(look_up_price(model, url, audio_seconds=seconds, input_audio_seconds=seconds))
    await quota.charge(Spent(model, getattr(used, "total_tokens", None) or estimate_tokens(text), cost))
    return text


def _measure_seconds(audio: bytes) -> int:
    """Return a recording's length, or 0 if its format does not tell. The server then judges the file."""
    from tinytag import TinyTag, TinyTagException

    try:
        return int(TinyTag.get(file_obj=BytesIO(audio), tags=False).duration or 0)
    except TinyTagException:
        return 0


def _name_by_format(name: str, audio: bytes) -> str:
    """Name a recording after its format, since servers go by the name and know Opus only as Ogg."""
    found, suffix = _SIGNATURES.match(audio), PurePosixPath(name).suffix.lower()
    return f"sound.{found.lastgroup}" if found else "sound" + (".ogg" if suffix in (".opus", ".oga") else suffix)
