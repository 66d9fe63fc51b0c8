"""All that a strategy can do to the world. The agent implements it."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from strategies.records import Answer, Message, Note, Observation, Passage, Step


class OutOfBudget(Exception):
    """Raised by `ask` and `use`. Let it pass: the agent then answers from the steps so far."""


class Context(Protocol):
    @property
    def history(self) -> Sequence[Message]:
        """The recent turns of the conversation, oldest first."""

    @property
    def recalled(self) -> str:
        """What memory holds that bears on the question. Often empty."""

    @property
    def tools(self) -> Mapping[str, str]:
        """The tools to offer a model for this question: each one's description by its name."""

    @property
    def steps(self) -> Sequence[Step]:
        """The steps of this turn so far, those of nested strategies included."""

    async def ask(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int | None = None,
        stop: Callable[[str], bool] | None = None,
        watch: Callable[[str], None] | None = None,
    ) -> str:
        """Ask the model, which is also told today's date.

        `watch` and `stop` get the reply so far. The reply ends once `stop` is true of it, and may run past that point.
        Leave `max_tokens` out where the reply may be the answer itself.
        """

    async def use(self, tool: str, text: str) -> Observation:
        """Run a tool. An unknown name, a timeout and an error all come back as failed observations."""

    def emit(self, step: Step) -> Step:
        """Show a step, and return it with its number and with any correction that the person has made."""

    def preview(self, text: str) -> None:
        """Show the answer so far. Previews may be dropped and are never stored."""

    def rank(self, query: str, passages: Iterable[Passage]) -> list[Passage]:
        """The distinct passages, the best match for the query first."""

    def parse_json(self, text: str) -> dict[str, Any]:
        """The first JSON object in a model's reply, mended if it is loose or cut short; {} if there is none."""

    def additions(self, kind: str) -> Sequence[str]:
        """The entries of the operator's file of "selfask_examples", "discover_modules" or "o1_templates"."""

    async def find_notes(self, kind: str, query: str) -> list[Note]:
        """This user's few notes of a kind whose topics best match the query."""

    async def save_note(self, kind: str, note: Note) -> None:
        """Keep a note for this user. It replaces one of the same kind and topic."""


@dataclass(frozen=True)
class Strategy:
    name: str
    """Its chat command: up to 32 of a-z, 0-9 and _."""
    title: str
    run: Callable[[str, Context], Awaitable[Answer]]
    description: str = ""
    """For the menu. Those of the built-in strategies are in the catalogue."""
