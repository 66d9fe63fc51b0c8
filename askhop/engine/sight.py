"""This module sends pictures to models, and learns from their refusals which ones cannot see."""

from collections.abc import Awaitable, Callable

from askhop.core.translator import Failure
from askhop.engine.services import Services
from askhop.models import Model, vision
from memory.turns import Turn


async def look(services: Services, turn: Turn, ask: Callable[[Model], Awaitable[str]]) -> str:
    """Ask the model that reads a turn's pictures. One that was blind is tried again, since it may have been swapped."""
    choice = services.settings.senses.vision_model or turn.model
    model = services.model_for(turn.asker, choice)
    if not (await model.profile()).vision:
        raise Failure("cannot_see")
    try:
        text = await ask(model)
    except Failure as failure:
        if failure.key != "cannot_see":
            raise
        raise await explain_refusal(services, turn.asker, choice) from None
    services.blind_models.discard(choice)
    return text


async def explain_refusal(services: Services, asker: str, choice: str) -> Failure:
    """Find out whether a model has refused only some picture or cannot see at all, and remember the latter."""
    if choice not in services.blind_models and await vision.probe_sight(services.model_for(asker, choice)):
        return Failure("picture_refused")
    services.blind_models.add(choice)
    return Failure("cannot_see")
