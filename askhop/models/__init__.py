"""Talking to model servers: chat, embeddings, speech and pictures."""

from collections.abc import Callable
from typing import Protocol

from askhop.core.model import ModelProfile, ModelRequest, Reply

Stop = Callable[[str], bool]
OnText = Callable[[str], None]


class Model(Protocol):
    """A server's model, or a wrapper around other models."""

    async def profile(self) -> ModelProfile: ...

    async def complete(self, request: ModelRequest, stop: Stop | None = None, watch: OnText | None = None) -> Reply:
        """A whole reply, or a Failure that names the cause. `stop` and `watch` get the text so far."""
