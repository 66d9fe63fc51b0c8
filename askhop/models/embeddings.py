"""This module holds the client for any OpenAI-compatible /embeddings server."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import openai

from askhop.core.strings import clip
from askhop.core.tokens import assume_foreign_cost, shorten, weigh_foreign
from askhop.core.translator import Failure
from askhop.models.connection import connect
from askhop.runtime.logs import redact
from askhop.settings import Settings
from memory.database import Database
from memory.search import vectors
from memory.search.vectors import Vector

log = logging.getLogger(__name__)

QUERY_SECONDS, BATCH_SECONDS = 3, 120
BATCH = 32
# Small models take 512 tokens, by their own count, and some servers refuse a longer text.
TEXT_TOKENS = 320


class Embedder:
    """An Embedder turns queries and stored entries into vectors, for recall by meaning."""

    def __init__(self, client: openai.AsyncOpenAI, model: str) -> None:
        self.client, self.model = client, model
        self._catching_up = asyncio.Lock()

    async def query(self, text: str) -> Vector | None:
        """Return a query's vector, or None if the server fails or is slow, since recall can do with words alone."""
        if not text.strip():
            return None
        try:
            return await self.vector(text, QUERY_SECONDS)
        except Failure as failure:
            log.warning("%s", failure)
            return None

    async def vector(self, text: str, seconds: float = BATCH_SECONDS) -> Vector:
        return Vector(self.model, (await self._embed([text], seconds))[0])

    async def catch_up(self, database: Database) -> None:
        """Embed every entry that has no vector from this model."""
        async with self._catching_up:
            while True:
                async with database.read() as db:
                    texts = await vectors.find_unembedded(db, self.model, BATCH)
                if not texts:
                    return
                embedded = await self._embed(list(texts.values()), BATCH_SECONDS)
                async with database.write("embeddings") as db:
                    await vectors.save(db, self.model, dict(zip(texts, embedded, strict=True)))

    async def _embed(self, texts: list[str], seconds: float) -> list[Sequence[float]]:
        inputs = [_shorten_for_embedding(text) for text in texts]
        try:
            async with asyncio.timeout(seconds):
                reply = await self.client.embeddings.with_raw_response.create(
                    model=self.model, input=inputs, encoding_format="float"
                )
            return _read(reply.http_response.json(), len(texts))
        except TimeoutError:
            cause = f"no reply in {seconds} seconds"
        except openai.APIError as error:
            cause = clip(redact(error.message), 200).rstrip(".")
        except (ValueError, TypeError, LookupError, AttributeError):
            cause = "its reply is not one vector for each text"
        raise Failure("embeddings", host=self.client.base_url.netloc.decode(), name=self.model, cause=cause)


@asynccontextmanager
async def open_embedder(settings: Settings) -> AsyncIterator[Embedder | None]:
    if not settings.memory.embedding_model:
        yield None
        return
    url = settings.memory.embedding_url or settings.model.base_url
    async with connect(url, settings.key_variable(url) or "EMBEDDING_API_KEY", required=False) as client:
        yield Embedder(client, settings.memory.embedding_model)


def _shorten_for_embedding(text: str) -> str:
    """Count a token for each character outside ASCII, as the tokenizer of a small embedding model may."""
    characters = len(text) - len(text.encode("ascii", "ignore"))
    with assume_foreign_cost(characters / weigh_foreign(text) if characters else 1):
        return shorten(text, TEXT_TOKENS)


def _read(reply: Any, count: int) -> list[Sequence[float]]:
    # Some servers leave the index out.
    items = sorted(reply["data"], key=lambda item: item.get("index") or 0)
    found = [item["embedding"] for item in items]
    if len(found) != count or not all(len(v) == len(found[0]) and 0 < math.hypot(*v) < math.inf for v in found):
        raise ValueError
    return found
