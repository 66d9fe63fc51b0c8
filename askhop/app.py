"""Opens the parts that every front shares, and closes them again."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from askhop.core.translator import Failure, Translator
from askhop.engine.services import Services
from askhop.extensions import load_extensions
from askhop.features.toolbox import open_tools
from askhop.models.client import ModelClient
from askhop.models.embeddings import open_embedder
from askhop.runtime.background import Background
from askhop.runtime.storage import open_storage
from askhop.settings import Settings


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[Services]:
    """The agent behind every front.

    Example: `async with open_app(settings) as app: result = await lifecycle.answer(app, turn, sink)`
    """
    extensions = load_extensions(settings)
    async with AsyncExitStack() as stack:
        models = {}
        for key, model in {"": settings.model, **settings.models}.items():
            models[key] = ModelClient(model, settings.key_variable(model.base_url, model.api_key_variable))
            await stack.enter_async_context(models[key].client)
        database = await stack.enter_async_context(open_storage(settings))
        tools = await stack.enter_async_context(open_tools(settings))
        embedder = await stack.enter_async_context(open_embedder(settings))
        background = await stack.enter_async_context(aclosing(Background()))
        app = Services(settings, database, models.pop(""), models, tools, extensions, embedder, background)
        default = app.find_strategy(settings.chat.strategy)
        if not default or not default.can_be_default:
            cause = Translator()("setting.strategy", known=", ".join(app.possible_defaults))
            raise Failure("setting", key="chat.strategy", cause=cause)
        app.start_indexing()
        yield app
