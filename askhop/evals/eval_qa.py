"""This module puts questions to strategies through the real engine, and keeps a transcript of each turn."""

import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

from askhop.app import open_app
from askhop.core.context import Context, Strategy
from askhop.core.model import Reply
from askhop.core.records import Answer, Observation, Passage
from askhop.core.tool import Tool
from askhop.core.translator import Failure, Translator
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.engine.feature import Bundle, Feature
from askhop.engine.result import Silent
from askhop.engine.turn_context import TurnContext
from askhop.evals.corpus import open_corpus
from askhop.evals.datasets import KnownQuestion
from askhop.evals.transcripts import RecordedCall, RecordedRun, Transcripts, digest, digest_conditions, reserve_folder
from askhop.features.claims.checking import add_claims
from askhop.features.web.feature import Web
from askhop.models.call import Attempt
from askhop.models.client import ModelClient
from askhop.settings import LimitSettings, MemorySettings, SearchSettings, Settings
from memory import turns
from memory.turn_records import Attachment, Origin
from memory.turns import Question, Turn
from strategies.answers import conclude
from strategies.auto import answer_from

BASELINE_PASSAGES = 3


async def retrieve(question: str, ctx: Context) -> list[Passage]:
    return list((await ctx.use("search", question)).passages)


async def _answer_from_one_search(question: str, ctx: Context) -> Answer:
    passages = await retrieve(question, ctx)
    if passages:
        return await answer_from(question, passages[:BASELINE_PASSAGES], ctx)
    return await conclude(question, ctx)


BASELINE = Strategy("baseline", "One search", _answer_from_one_search)
"""The strategy to beat makes one search for the whole question, and answers from its three best passages."""

DEFAULT_STRATEGIES = ("chat", BASELINE.name, "selfask")


class RecordedModel(ModelClient):
    """A RecordedModel is a model client that reports each call to `record`."""

    record: Callable[[RecordedCall], None]

    async def _request(self, attempt: Attempt, *others: Any) -> Reply:
        # At this depth the prompt is trimmed to fit, so it is what the server really gets.
        reply = await super()._request(attempt, *others)
        self.record(RecordedCall(attempt.prompt, reply.text))
        return reply


@dataclass
class _ToolWrapper(Feature):
    """A _ToolWrapper puts a function around each tool that asks no model."""

    wrap: Callable[[Tool], Tool]

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        return [self.wrap(tool) for tool in earlier.values() if not tool.uses_model]


@dataclass(frozen=True)
class Evaluation:
    """An Evaluation asks questions of an app that has a database of its own, and records each turn."""

    folder: Path
    app: App
    model: RecordedModel
    transcripts: Transcripts

    def load_answered(self, strategy: str, item: KnownQuestion) -> RecordedRun | None:
        """Return the run that an earlier evaluation left for this question, unless it failed or did not finish."""
        transcript = self.transcripts.load(strategy, item)
        if not (transcript and transcript.is_answered):
            return None
        if transcript.item != item:
            transcript.item = item
            self.transcripts.save(transcript)
        return transcript

    async def ask(self, strategy: str, item: KnownQuestion) -> RecordedRun:
        """Run a question's turn and its check of claims, and save the transcript after every call."""
        transcript, turn = await self._begin(strategy, item)
        started = time.monotonic() - transcript.seconds

        def save() -> None:
            transcript.seconds = time.monotonic() - started
            self.transcripts.save(transcript)

        def record(call: RecordedCall) -> None:
            transcript.calls.append(call)
            save()

        def recorded(tool: Tool) -> Tool:
            @wraps(tool.run)
            async def run(*args: object, **kwargs: object) -> object:
                observation = await tool.run(*args, **kwargs)
                transcript.retrieved += observation.passages if isinstance(observation, Observation) else ()
                save()
                return observation

            return replace(tool, run=run)

        async def download(_: Attachment) -> bytes:
            return item.document.data if item.document else b""

        self.model.record = record
        app = replace(self.app, features=[*self.app.features, _ToolWrapper(recorded)])
        result = await lifecycle.answer(app, turn, Silent(), download=download)
        save()
        # Nobody waits for the check, so it counts towards none of the costs.
        self.model.record = lambda _: None
        checked = await add_claims(app, turn.id, result)
        transcript.finish(replace(result, claims=checked.claims, notices=checked.notices))
        self.transcripts.save(transcript)
        return transcript

    async def _begin(self, strategy: str, item: KnownQuestion) -> tuple[RecordedRun, Turn]:
        """Return the turn that was interrupted, or else a new one, with its transcript."""
        transcript = self.transcripts.load(strategy, item)
        async with self.app.database.write() as db:
            if transcript and not transcript.result:
                turn = await turns.get(db, transcript.turn_id)
                if turn and (turn.strategy, turn.question) == (strategy, item.question):
                    return replace(transcript, item=item), turn
            # The question gets a memory owner of its own, so that no history, fact or lesson passes between questions.
            memory_owner, day = f"eval:{uuid.uuid4().hex}", datetime.now().astimezone().date().isoformat()
            question = Question(
                memory_owner=memory_owner,
                chat_key=memory_owner,
                asker=memory_owner,
                question=item.question,
                strategy=strategy,
                day=day,
            )
            if file := item.document:
                question = replace(
                    question, origin=Origin(attachments=(Attachment("document", "", file.name, len(file.data)),))
                )
            turn = await lifecycle.submit(db, question)
        return RecordedRun(strategy, item, turn.id), turn


@asynccontextmanager
async def open_evaluation(
    settings: Settings, paragraphs: Sequence[Passage], out: Path | None
) -> AsyncIterator[Evaluation]:
    """Open an evaluation. Any paragraphs stand in for the web. With no `out`, the conditions name the folder."""
    if paragraphs:
        settings = settings.model_copy(update={"search": SearchSettings(), "mcp": {}})
    conditions = digest_conditions(settings, paragraphs)
    folder = out or settings.data_dir / "evals" / f"qa-{digest(conditions)}"
    work = folder / "work"
    try:
        changed = reserve_folder(work, conditions)
    except OSError as error:
        raise Failure("write", file=work, cause=error.strerror) from None
    if changed:
        translate = Translator()
        what = ", ".join(translate(f"eval.other_{name}") for name in changed)
        raise Failure("folder", folder=folder, cause=translate("eval.changed", what=what))
    # No fallback model and no daily limit may stand in for the model under test.
    alone = {"memory": MemorySettings(automatic=False), "models": {}, "limits": LimitSettings(daily_tokens_per_user=0)}
    settings = settings.model_copy(update={"data_dir": work, "database_url": "", **alone})
    model = RecordedModel(settings.model, settings.key_variable(settings.model.base_url))
    async with model.client, open_app(settings) as real:
        app = replace(real, model=model, features=[*real.features, Bundle([BASELINE])])
        with open_corpus(paragraphs) as corpus:
            if paragraphs:
                # An operator's strategies stay, but not their tools, and nothing else that reaches the network.
                app.features = [Bundle(one.strategies) if isinstance(one, Bundle) else one for one in app.features]
                app.get_feature(Web).alpha = None
                app.features.append(corpus)
            yield Evaluation(folder, app, model, Transcripts(work))
