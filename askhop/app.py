"""This module lists the features, and opens and closes the parts that every channel shares."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from askhop.core.translator import Failure, Translator
from askhop.engine.application import App
from askhop.engine.feature import Bundle
from askhop.extensions import load_extensions
from askhop.features.claims.feature import Claims
from askhop.features.compare import Comparison
from askhop.features.continuation import Continuation
from askhop.features.documents.feature import Documents
from askhop.features.images import Images
from askhop.features.mcp import open_mcp
from askhop.features.memory.feature import Memory
from askhop.features.memory.memory_tool import Remembering
from askhop.features.photos import Photos
from askhop.features.python.feature import Python, find_sandbox
from askhop.features.research.research_run import make_research
from askhop.features.schedules.feature import Schedules
from askhop.features.skills.feature import Skills
from askhop.features.skills.skill_files import load_skills
from askhop.features.tables.sql import Tables
from askhop.features.titles import Titles
from askhop.features.web.feature import open_web
from askhop.models.client import ModelClient
from askhop.models.embeddings import open_embedder
from askhop.runtime.background import Background
from askhop.runtime.storage import open_storage
from askhop.settings import Settings
from strategies.registry import BUILT_IN


@asynccontextmanager
async def open_app(settings: Settings, *, mcp_seconds: float | None = None) -> AsyncIterator[App]:
    """Open the assistant that stands behind every channel. It waits at most `mcp_seconds` for slow MCP servers.

    Example: `async with open_app(settings) as app: result = await lifecycle.answer(app, turn, progress)`
    """
    extensions = load_extensions(settings)
    backend = await find_sandbox()
    skills = load_skills(settings, with_bundled=bool(backend))
    async with AsyncExitStack() as stack:
        models = {}
        for key, model in {"": settings.model, **settings.models}.items():
            models[key] = ModelClient(model, settings.key_variable(model.base_url, model.api_key_variable))
            await stack.enter_async_context(models[key].client)
        database = await stack.enter_async_context(open_storage(settings))
        web = await stack.enter_async_context(open_web(settings))
        servers = await stack.enter_async_context(open_mcp(settings, mcp_seconds))
        embedder = await stack.enter_async_context(open_embedder(settings))
        background = await stack.enter_async_context(aclosing(Background()))
        app = App(settings, database, models.pop(""), models, embedder, background, extensions.additions)
        # This is the order of the prompt's sections and of the tools, and a later name replaces an earlier one.
        app.features = [
            Bundle(BUILT_IN),
            Continuation(),
            web,
            Python(settings, backend, skills),
            Skills(skills, has_sandbox=bool(backend)),
            Documents(has_sandbox=bool(backend)),
            Photos(app),
            Tables(),
            Images(),
            Memory(),
            Remembering(),
            Titles(),
            Schedules(),
            Claims(),
            make_research(settings.research),
            Comparison(app),
            *servers,
            Bundle(extensions.strategies, extensions.tools),
        ]
        default = app.find_strategy(settings.chat.strategy)
        if not default or not default.can_be_default:
            cause = Translator()("setting.strategy", known=", ".join(app.possible_defaults))
            raise Failure("setting", key="chat.strategy", cause=cause)
        app.get_feature(Documents).start_indexing(app)
        yield app
