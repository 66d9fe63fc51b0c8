"""The documents feature reads a question's attachments, puts files into the prompt, and gives two tools."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from askhop.core.citations import cited_numbers, normalize_citations
from askhop.core.records import Answer
from askhop.core.tool import Tool
from askhop.core.translator import Failure
from askhop.engine.feature import Download, Feature
from askhop.engine.outgoing_files import resolve_file_links
from askhop.engine.result import Result
from askhop.engine.services import Services
from askhop.engine.storage_quota import NO_ROOM
from askhop.engine.transcript import Part
from askhop.engine.turn_context import TurnContext
from askhop.features.documents.attachments import read_files, store_files
from askhop.features.documents.document_tool import TurnFiles, build_document_tool
from askhop.features.documents.stored import LISTED, list_made_files, open_documents
from askhop.features.documents.write_tool import WRITE
from askhop.features.tables.sql import TurnTables
from askhop.features.tables.table_storage import list_tables
from memory import documents, file_listing
from memory.search.indexing import finish_indexing
from memory.turns import Turn
from strategies.answers import cite_best_passage


@dataclass(frozen=True)
class _Listing:
    """A _Listing is which files a turn was told of. It is journalled, so that a replay is told of the same."""

    newest_id: int
    made: dict[str, bool]
    """These are the names of made files, each with whether it is outside text."""


@dataclass
class Documents(Feature):
    """Documents is the feature that reads, stores and opens what people attach."""

    has_sandbox: bool
    """With a sandbox, a file that no reader can take is kept for Python."""
    _indexing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def start_indexing(self, services: Services, memory_owner: str | None = None) -> asyncio.Task[None]:
        """Index, in the background, what is left of one owner's documents or of everyone's."""
        return services.background.start(finish_indexing(services.database, self._indexing, memory_owner))

    async def read_attachments(self, services: Services, turn: Turn, download: Download) -> Turn:
        if turn.question and not turn.origin.attachments:
            return turn
        read = await read_files(services, turn, download, keeps_unread=self.has_sandbox)
        length = sum(len(text) for upload in read.uploads for _, text in upload.passages)
        # Bytes are not indexed, so each takes a quarter of a character's room.
        length += (sum(len(one.data) for one in read.uploads) + sum(len(one.data) for one in read.photos)) // 4
        # Once it is in the log, a file too large for the disk would stay there and block everyone.
        if length and not services.database.has_room_for(length):
            raise Failure("disk_full")
        async with services.database.write(turn.memory_owner) as db:
            turn = await store_files(db, read, turn.title)
        if read.uploads:
            # Indexing goes on even if the turn is stopped.
            await asyncio.wait([self.start_indexing(services, turn.memory_owner)])
        return turn

    async def add_to_prompt(self, ctx: TurnContext) -> None:
        async with ctx.database.read() as db:
            stored = await documents.of_owner(db, ctx.turn.memory_owner)
            tables = await list_tables(db, ctx.turn.memory_owner) if stored else []
            in_prompt = [*ctx.turn.options.replaces, *(entry.turn.id for entry in ctx.past.earlier)]
            names = await file_listing.name_made_files(db, ctx.turn.memory_owner, in_prompt, LISTED + 1)

        async def get_listing() -> _Listing:
            return _Listing(stored[0].id if stored else 0, names)

        listing = await ctx.journal.run_or_replay("files", _Listing, get_listing, defer_write=True)
        newest_id, made = listing.newest_id, listing.made
        stored = [document for document in stored if document.id <= newest_id]
        ctx.tool_context.state(TurnFiles).has_stored = bool(stored)
        ctx.tool_context.state(TurnTables).has_stored = any(table.document.id <= newest_id for table in tables)
        if stored:
            await open_documents(ctx, stored, tables)
        if made and ctx.profile.is_agentic:
            ctx.past.sections.append(Part(list_made_files(list(made)), is_outside=any(made.values()), is_private=True))

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        # A model that is offered only a few tools picks worse for each that it seldom needs.
        return [build_document_tool(ctx), replace(WRITE, offer="hidden") if ctx.profile.sizes.tools else WRITE]

    def review(self, ctx: TurnContext, answer: Answer, result: Result) -> Result:
        text, is_missing = resolve_file_links(_cite_documents(ctx, answer, result.answer), result.files)
        if ctx.turn.origin.chat and ctx.turn.origin.display == "off":
            # Even someone who wants no steps is told what was read of their file.
            text = "\n\n".join([*(step.text for step in ctx.steps if step.kind == "file"), text])
        result = replace(result, answer=text, sources=tuple(ctx.sources))
        notices = {
            "file_in_part": _has_read_only_part(ctx),
            "no_such_file": is_missing,
            "storage_full": any(NO_ROOM in found.note for _, found in ctx.results),
        }
        added = [name for name, is_set in notices.items() if is_set and name not in result.notices]
        return replace(result, notices=(*result.notices, *added))


def _cite_documents(ctx: TurnContext, answer: Answer, text: str) -> str:
    """Cite the user's files, which any strategy's prompt may hold, in an answer that rests on them alone."""
    in_prompt = [passage for document in ctx.documents for passage in document.passages]
    cites_others = {*answer.sources, *ctx.sources} - {passage.source for passage in in_prompt}
    if cites_others or any(step.sources for step in ctx.steps):
        return text
    if in_prompt:
        # This starts from the model's own marks, since the engine has renumbered only those in the standard form.
        sources = answer.sources or ctx.ledger.sources
        marked = normalize_citations(ctx.addresses.reveal_links(answer.text), len(sources))
        if cited_numbers(marked):
            return ctx.number_citations(marked, sources)
    passages = [*ctx.past.passages, *ctx.rank(f"{ctx.turn.question} {text}", in_prompt)[:5]]
    if not passages:
        return text
    cited = cite_best_passage(ctx.turn.question, text, passages)
    return ctx.number_citations(cited.text, cited.sources) if cited.sources else cited.text


def _has_read_only_part(ctx: TurnContext) -> bool:
    """Say whether the question came with, or the answer cites, a file that the model has not seen all of."""
    cited = " ".join(source.title for source in ctx.sources if not source.url)
    # A query computes over outside text, and covers every row of its tables.
    has_queried = any(tool.output == "computed" and tool.outside_text for tool, _ in ctx.results)
    read_to_end = ctx.tool_context.state(TurnFiles).read_to_end
    for document in ctx.documents:
        is_covered = document.is_whole or document.name in read_to_end or (document.has_tables and has_queried)
        if not is_covered and (document.is_new or document.name in cited):
            return True
    return False
