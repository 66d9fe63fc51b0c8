"""Gets a turn ready to run: its context, with the model, memory and tools, and then its strategy."""

from dataclasses import replace

from askhop.core.context import Strategy
from askhop.core.language import detect_question_language
from askhop.core.model import ModelProfile
from askhop.core.tool import ToolContext
from askhop.core.translator import Translator
from askhop.engine import continuation
from askhop.engine.budget import Budget
from askhop.engine.journal import Journal
from askhop.engine.result import Progress
from askhop.engine.services import Services
from askhop.engine.toolkit import Toolkit
from askhop.engine.turn_context import TurnContext
from askhop.features.compare import make_comparison
from askhop.features.documents.document_tool import DocumentReader
from askhop.features.memory.instructions import format_instructions
from askhop.features.memory.memory_search import MemorySearch
from askhop.features.memory.recall_tool import build_recall_tool
from askhop.features.memory.recollection import PromptMemory, load_prompt_memory
from askhop.features.research import research_run
from askhop.features.schedules import remind
from askhop.features.schedules.scheduled_run import ScheduledRun
from askhop.features.schedules.scheduler import Scheduler
from askhop.features.tables.sql import Sql
from memory.turns import Turn
from strategies import auto


async def open_context(services: Services, turn: Turn, journal: Journal, progress: Progress) -> TurnContext:
    """Load what the turn is told of its model and of the past. A replay is told the same."""
    database, settings = services.database, services.settings
    model = services.model_for(turn.asker, turn.model, journal.charge)
    search = MemorySearch(database, services.embedder, turn)
    scheduler = Scheduler(database, settings.limits, turn, services.schedules_changed, services.is_admin)
    model_profile = await journal.run_or_replay("profile", ModelProfile, model.profile, defer_write=True)
    profile = model_profile.within(settings.budget.tokens)
    language = detect_question_language(turn.question, turn.language)
    shared = ToolContext(language, turn.options.zone)
    past = await journal.run_or_replay(
        "memory", PromptMemory, lambda: load_prompt_memory(search, turn, profile), defer_write=True
    )
    scheduler.saw_untrusted_text = bool(past.documents) or any(step.kind in ("seen", "file") for step in turn.steps)

    def build_toolkit(profile: ModelProfile) -> Toolkit:
        context = replace(shared, result_tokens=profile.result_tokens)
        document = DocumentReader(database, turn, profile.result_tokens).tool
        sql = Sql(database, turn, context, settings.tools.timeout).tool
        # A list that never changes suits a server's cache, but a small model picks worse for each useless tool.
        offered = [document] if past.has_documents or not profile.small else []
        offered += [sql] if past.has_tables or (profile.tools and not profile.small) else []
        tools = [
            *services.tools(context),
            build_recall_tool(search, profile.result_tokens),
            *offered,
            *scheduler.list_tools(profile),
            *services.extensions.tools,
        ]
        return Toolkit(tools, settings.tools.timeout, profile, unlisted=[document, sql])

    budget = Budget(settings.budget)
    return TurnContext(
        turn,
        model,
        model_profile,
        build_toolkit,
        database,
        journal,
        budget,
        progress,
        services.extensions.additions,
        past,
        settings.evidence,
        scheduler,
        format_instructions(settings.chat.instructions, past.instructions),
    )


async def choose_strategy(
    services: Services, ctx: TurnContext, parts: list[Turn], scheduled: ScheduledRun | None
) -> Strategy:
    """`parts` are the turns whose answer this one continues."""
    turn = ctx.turn
    if parts:
        return continuation.make_strategy(parts, ctx)
    if turn.strategy == remind.NAME and remind.NAME not in services.strategies:
        return remind.make_strategy(ctx)
    # The operator may have removed a strategy since the question was accepted.
    chosen = [
        services.strategies.get(name) or services.default_strategy()
        for name in turn.options.compared or [turn.strategy]
    ]
    if scheduled:
        return await scheduled.prepare(ctx, chosen[0])
    if chosen[0].run is auto.run and remind.stands_in_for_auto(ctx):
        return remind.make_strategy(ctx)
    if not turn.options.compared and research_run.is_research(chosen[0]):
        return research_run.make_strategy(ctx, services.settings.research)
    return make_comparison(chosen, Translator(turn.language)) if turn.options.compared else chosen[0]
