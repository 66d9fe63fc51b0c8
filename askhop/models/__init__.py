"""This package talks to model servers, for chat, embeddings, speech and pictures."""

from collections.abc import Callable
from typing import Protocol

from askhop.core.model import ModelProfile, ModelRequest, Reply

Stop = Callable[[str], bool]
OnText = Callable[[str], None]


class Model(Protocol):
    """A Model answers requests. It is the client of one server, or a wrapper around other models."""

    async def profile(self) -> ModelProfile: ...

    async def complete(self, request: ModelRequest, stop: Stop | None = None, watch: OnText | None = None) -> Reply:
        """Return a whole reply, or raise a Failure that names the cause. `stop` and `watch` get the text so far."""
