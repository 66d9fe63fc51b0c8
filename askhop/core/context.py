"""A strategy is an async function of a question and a Context, which is all that it can do to the world."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol

from askhop.core.ledger import Ledger
from askhop.core.model import ModelProfile, ModelRequest, Reply, ToolSpec
from askhop.core.records import Answer, File, Message, Note, Observation, OpenDocument, Passage, Step
from askhop.core.tool import Tool


class OutOfBudget(Exception):
    """OutOfBudget is raised by `ask` and `use`. Let it pass, and askhop answers from the steps so far."""


@dataclass(frozen=True)
class Judge:
    """A Judge says how claims are checked, and by which model. Strategies only pass `ctx.judge` on."""

    mode: Literal["model", "rules", "off"]
    profile: ModelProfile
    ask: Callable[[ModelRequest], Awaitable[dict[str, Any]]]
    """This function gives the JSON object in the model's reply, or {} if the model fails."""

    @property
    def batch_size(self) -> int:
        """The number of statements that one call has room for, with a passage or two each."""
        return max(2, min(20, self.profile.result_tokens // 250))

    @property
    def evidence_tokens(self) -> int:
        return min(12_000, self.profile.result_tokens)


class Context(Protocol):
    """A Context is a strategy's way to the model, the tools and the chat. Each call is budgeted and journalled.

    Example: `Answer(await ctx.ask([Message("user", question)], watch=ctx.preview))`
    """

    @property
    def profile(self) -> ModelProfile:
        """The profile says what the model can do, and how much it may be shown within this turn's budget."""

    @property
    def local_time(self) -> str:
        """The time at which the question was asked, with the weekday and the asker's time zone."""

    @property
    def images(self) -> tuple[str, ...]:
        """The pictures that came with the question, for `Message.images`. Empty if the model cannot see."""

    @property
    def ledger(self) -> Ledger:
        """The ledger holds every passage that a tool has returned in this turn."""

    @property
    def judge(self) -> Judge:
        """The judge says how claims are checked. `strategies.evidence.claims.check_claims` uses it."""

    @property
    def history(self) -> Sequence[Message]:
        """The earlier questions and answers of the conversation, oldest first."""

    @property
    def recalled(self) -> str:
        """The text from memory and files that bears on the question. It is often empty."""

    @property
    def documents(self) -> Sequence[OpenDocument]:
        """The files under discussion. Their text is in `recalled`."""

    @property
    def tools(self) -> Mapping[str, str]:
        """The tools to offer a model for this question: each one's description by its name."""

    @property
    def tool_specs(self) -> tuple[ToolSpec, ...]:
        """The tools as a request with native calls describes them. They are the same from turn to turn."""

    @property
    def all_tools(self) -> Mapping[str, Tool]:
        """The turn's tools by name, for what they declare. Run a tool only through `use` or `call`."""

    @property
    def steps(self) -> Sequence[Step]:
        """The steps of this turn so far, those of nested strategies included."""

    def format_transcript(self, instructions: str, question: str, *, tools: bool = True) -> list[Message]:
        """Return the whole conversation as a prompt: facts, files, and with `tools` the earlier calls and results.

        It suits a capable model. `strategies.prompts.format_conversation` chooses what suits the model at hand.
        """

    def record(self, reply: Message, results: Sequence[Observation] = ()) -> list[Message]:
        """Keep a reply and its calls' results for later turns' prompts, and return the results as "tool" messages."""

    async def complete(self, request: ModelRequest, *, watch: Callable[[str], None] | None = None) -> Reply:
        """Send a request as it is. With tools, it raises ToolsUnsupported if the server refuses them."""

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

    async def call(self, tool: str, arguments: str | Mapping[str, Any]) -> Observation:
        """Run a call that a model wrote, as text or with named arguments. Failures come back as they do from `use`.

        Pages can carry orders, so it opens only an address that a person wrote or that came in fetched content.
        """

    async def branch(self, branches: Sequence["Branch"], *, share: float) -> list["Outcome"]:
        """Run strategies side by side. Each gets a ledger of its own, and `share` of what is left of the budget.

        The sources that they cite enter `ledger` in the order of the branches. One that fails does not end the others.
        """

    def emit(self, step: Step) -> Step:
        """Show a step, and return it with its number and with any correction that the person has made."""

    def attach(self, file: File) -> None:
        """Send a file of up to 50 MB with the answer. A tool does it by returning an Observation with `files`."""

    def preview(self, text: str, *, tentative: bool = False) -> None:
        """Show the answer so far. Previews may be dropped and are never stored.

        `tentative` text may yet turn out to be a remark before a tool call, so it notifies nobody.
        """

    def rank(self, query: str, passages: Iterable[Passage]) -> list[Passage]:
        """Return the distinct passages, with the best match for the query first."""

    def parse_json(self, text: str) -> dict[str, Any]:
        """Return the first JSON object in a model's reply, fixed if it is loose or cut short, or else {}."""

    def say(self, key: str, **values: object) -> str:
        """Return one of askhop's translations in the asker's language, for what code writes into an answer."""

    def additions(self, kind: str) -> Sequence[str]:
        """Return the entries of the operator's "selfask_examples", "discover_modules" or "o1_templates"."""

    async def find_notes(self, kind: str, query: str, *, alike: bool = True) -> list[Note]:
        """Return this user's few notes of a kind whose topics best match the query.

        Without `alike`, they need share no words with it, so that the model can judge which one fits.
        """

    async def save_note(self, kind: str, note: Note) -> None:
        """Keep a note for this user. It replaces one of the same kind and topic."""


@dataclass(frozen=True)
class Limits:
    """Limits are the most that one turn may spend.

    Example: `Strategy("survey", "Survey", run, budget=Limits(calls=80, tokens=300_000, seconds=900))`
    """

    calls: int
    tokens: int
    seconds: float
    calls_by_tools: int = 100
    """Model calls that tools make, as to go through a long file, are counted apart from `calls`."""


@dataclass(frozen=True)
class Strategy:
    """A Strategy is a way to answer a question, with its chat command.

    Example: `Strategy("haiku", "Haiku", run)`, for `async def run(question, ctx) -> Answer`
    """

    name: str
    """The name is the chat command, and has up to 32 of a-z, 0-9 and _."""
    title: str
    run: Callable[[str, Context], Awaitable[Answer]]
    description: str = ""
    """The description stands in the menu. The built-in strategies have theirs in the translations."""
    _: KW_ONLY
    budget: Limits | None = None
    """The limits of its turns, in place of those that the settings give every turn."""
    own_queue: bool = False
    """Whether it takes so long that the chat should go on meanwhile. Each person then runs one at a time, under a
    live message whose buttons stop it or have it answer from what it has."""
    default_question: str = ""
    """The question that its command asks when it is sent alone, as text or as the key of a translation."""
    correctable: bool = False
    """Whether it goes on from the step that `ctx.emit` returns, so that a person can correct a step's result."""
    listed: bool = True
    """Whether people can choose it. One that is not listed runs only the turns that its own feature submits."""
    can_be_default: bool = True
    """Whether it may answer every plain message. One that is costly, or is meant for one job, says False."""
    takes_pictures: bool = False
    """Whether it gives the model `ctx.images`. Otherwise its question comes with a description of the pictures."""


@dataclass(frozen=True)
class Branch:
    """A Branch is a strategy to run under a step, which shows how it is getting on.

    Example: `[outcome] = await ctx.branch([Branch(Step("Tides", question), run, question)], share=0.5)`
    """

    step: Step
    run: Callable[[str, Context], Awaitable[Answer]]
    question: str
    tools: tuple[str, ...] | None = None
    """The names of the tools that the branch may use. With None, it has them all."""


@dataclass(frozen=True)
class Outcome:
    """An Outcome is how a branch ended."""

    step: Step
    text: str
    """The branch's answer or, after an error, what it had found. It cites by the numbers of the caller's ledger."""
    error: str = ""
    steps: tuple[Step, ...] = ()
    notices: tuple[str, ...] = ()
    tokens: int = 0
    seconds: float = 0
