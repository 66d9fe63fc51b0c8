"""The `image` tool makes a picture, or changes a stored one, where a model's provider can."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated

from askhop.core.pictures import find_picture_type
from askhop.core.records import File, Observation, Step
from askhop.core.tool import Tool, ToolError
from askhop.core.translator import Failure, Translator
from askhop.engine import stored_files
from askhop.engine.feature import Feature
from askhop.engine.services import Services
from askhop.engine.turn_context import TurnContext
from askhop.models.client import ModelClient
from askhop.models.images import make_picture
from askhop.models.providers import PROVIDERS, identify_provider

DESCRIPTION = "Makes a picture, or changes a stored one, and sends it to the user. For a chart of data, use python."
SECONDS = 180
_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


class Images(Feature):
    """Images is the feature that offers the `image` tool."""

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        found = _find_image_model(ctx.services)
        if found and ctx.profile.is_agentic:
            yield Tool(
                "image",
                DESCRIPTION,
                partial(_draw, ctx, *found),
                approval="never",
                outside_text=False,
                output="status",
                step=lambda call: Step("image", call["prompt"]),
                timeout=SECONDS,
            )


def _find_image_model(services: Services) -> tuple[ModelClient, str] | None:
    """Return the client of the server that makes pictures, and the name of its model for them."""
    name = services.settings.tools.image_model
    if name != "auto":
        return (services.model, name) if name else None
    for server in (services.model, *services.other_models.values()):
        provider = PROVIDERS.get(identify_provider(server.settings.base_url))
        if provider and provider.image_model:
            return server, provider.image_model
    return None


async def _draw(
    ctx: TurnContext,
    server: ModelClient,
    model: str,
    prompt: Annotated[str, "what the picture shows, in full, or what to change"],
    file: Annotated[str, "the name of a stored picture to change"] = "",
) -> Observation:
    if not prompt.strip():
        raise ToolError("Give a prompt.")
    original = await _load_picture(ctx, file) if file else None
    try:
        picture = await make_picture(server, model, ctx.services.quota(ctx.turn.asker), prompt, original)
    except Failure as failure:
        raise ToolError(f"No picture was made. {failure.explain(Translator('en'))}") from None
    # Each has a name of its own, so that the person can go back to an earlier one.
    taken = {PurePosixPath(name).stem for name in await stored_files.list_names(ctx)}
    stem = next(f"picture-{n}" for n in range(1, len(taken) + 2) if f"picture-{n}" not in taken)
    made = File(f"{stem}.{find_picture_type(picture)}", picture)
    return Observation(f"Made {made.name}. The user gets it with your answer.", files=(made,), from_files=bool(file))


async def _load_picture(ctx: TurnContext, name: str) -> bytes:
    for file in await stored_files.load_files(ctx, lambda stored: stored == name):
        if find_picture_type(file.data) in ("png", "jpeg", "webp"):
            return file.data
    names = [stored for stored in await stored_files.list_names(ctx) if stored.lower().endswith(_SUFFIXES)]
    raise ToolError(f"No PNG, JPEG or WebP picture has that name. The newest are: {', '.join(names[:10]) or 'none'}.")
