"""This module makes and changes pictures, through OpenAI's Images API or a server that has the same."""

import base64
import binascii

import openai

from askhop.core.pictures import find_picture_type
from askhop.core.translator import Failure
from askhop.models.client import ModelClient
from askhop.models.errors import ModelError
from askhop.models.prices import look_up_price
from askhop.models.providers import PROVIDERS
from askhop.models.quota import Quota
from memory.usage import Spent

PICTURE_TOKENS = 50_000
"""A picture counts as this many tokens against the daily limits, since its own are far dearer than those of text."""
OPENAI_PICTURE_PRICE = 30
"""OpenAI's default model for pictures costs these dollars for a million tokens of them. genai-prices lacks it."""


async def make_picture(server: ModelClient, name: str, quota: Quota, prompt: str, original: bytes | None) -> bytes:
    """Return a new picture, or a changed `original`, from the model `name`. Raise a Failure that names any cause."""
    await quota.check()
    images = server.client.images
    try:
        if original:
            kind = find_picture_type(original)
            reply = await images.edit(model=name, prompt=prompt, image=(f"picture.{kind}", original, f"image/{kind}"))
        else:
            reply = await images.generate(model=name, prompt=prompt)
    except openai.APIError as error:
        cause = ModelError(getattr(error, "status_code", 0), error.body)
        raise cause.to_failure(server.settings.model_copy(update={"name": name})) from None
    usage = getattr(reply, "usage", None)
    read, written = (usage.input_tokens or 0, usage.output_tokens or 0) if usage else (0, 0)
    cost = sum(look_up_price(name, server.settings.base_url, input_tokens=read, output_tokens=written))
    if not cost and name == PROVIDERS["openai"].image_model:
        cost = written * OPENAI_PICTURE_PRICE / 1e6
    await quota.charge(Spent(name, read + written, cost, discount_tokens=read + written - PICTURE_TOKENS))
    try:
        picture = base64.b64decode(reply.data[0].b64_json or "") if reply.data else b""
    except (AttributeError, binascii.Error):
        picture = b""
    if not find_picture_type(picture):
        raise Failure("model_broken")
    return picture
