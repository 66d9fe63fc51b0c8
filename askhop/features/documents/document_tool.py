"""The `document` tool opens one of the user's files: whole if it fits, or else by pages, by parts or for a goal."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

from askhop.core.records import Observation, Step
from askhop.core.tool import Tool, ToolError
from askhop.core.tool_results import fit_passages
from askhop.core.translator import Translator
from askhop.engine.toolkit import observe
from askhop.engine.turn_context import TurnContext
from askhop.features.documents.stored import describe_document, find_by_name, to_passage
from askhop.features.documents.whole_document import WholeDocumentTask
from memory import documents
from memory.documents import Excerpt

DESCRIPTION = (
    "Opens one of the user's files by name. To summarise or search all of a long one, give a goal and no part."
)
MAX_LISTED = 100

Mode = Annotated[
    Literal["read", "rewrite"], "rewrite does the goal, such as to translate, on all the text, and gives a file"
]

_RANGE = re.compile(r"(\d{1,6})(?:\s*(?:[-–—~:]|\.\.|to)\s*(\d{1,6})?)?")


@dataclass
class ReadInParts:
    """ReadInParts notes the files that the model has gone through to their end in this turn."""

    names: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class DocumentReader:
    ctx: TurnContext

    @property
    def tool(self) -> Tool:
        return Tool(
            "document",
            DESCRIPTION,
            self.open,
            read_only=True,
            output="source",
            step=lambda call: Step("document", f"{call['name']} ({call['pages']})" if call["pages"] else call["name"]),
            uses_model=True,
        )

    async def open(
        self,
        name: str,
        pages: Annotated[str, 'such as "25-27"'] = "",
        goal: Annotated[str, "the task in full, to be done on every part"] = "",
        part: int = 0,
        mode: Mode = "read",
    ) -> Observation:
        """With a goal and no part, a text that does not fit, or that is to be rewritten, is gone through in parts."""
        ctx, arguments = self.ctx, {"name": name, "pages": pages, "part": part}
        if mode == "rewrite" and not goal:
            return Observation("To rewrite a file, give a goal that says how.", failed=True)
        seconds, tokens = ctx.services.settings.tools.timeout, ctx.profile.result_tokens
        found = await ctx.journal.run_or_replay(
            ("document", arguments),
            Observation,
            lambda: observe(Tool("document", "", self._load), arguments, seconds, tokens),
        )
        is_whole = len(found.shown) == len(found.passages)
        if not goal or part or not found.passages or (is_whole and mode == "read"):
            return found
        task = WholeDocumentTask(ctx, name, goal, is_rewriting=mode == "rewrite")
        with ctx.budget.stop_clock():
            # Of a text that does not fit, the note's last line is about the part that would have been shown.
            done = await task.run(found.passages, found.note if is_whole else found.note.rpartition("\n")[0])
        ctx.ledger.record(found.passages)
        if task.is_complete:
            ctx.tool_context.state(ReadInParts).names.add(name)
        return done

    async def _load(self, name: str, pages: str = "", part: int = 0) -> Observation:
        database, turn = self.ctx.database, self.ctx.turn
        async with database.read() as db:
            stored = await documents.of_owner(db, turn.memory_owner)
            document = find_by_name(stored, name)
            excerpts = await documents.contents(db, document.id) if document else []
        if not document:
            names = "; ".join(document.name for document in stored[:MAX_LISTED])
            return Observation(f"Could not find [{name}]." + (f" Similar: {names}" if names else ""))
        notes = [document.unread]
        if pages and excerpts[-1].page:
            excerpts = _select_pages(excerpts, pages, describe_document(document))
        elif pages:
            notes.append("This file has no page numbers.")
        async with database.write(turn.memory_owner) as db:
            await documents.record_use(db, turn.id, [document.id])
        translate = Translator(turn.language)
        passages = (to_passage(excerpt, translate) for excerpt in excerpts)
        return await fit_passages(passages, self.ctx.profile.result_tokens, part=part, note=" ".join(notes).strip())


def _select_pages(excerpts: list[Excerpt], pages: str, description: str) -> list[Excerpt]:
    last = excerpts[-1].page
    ranges = [(int(m[1]), int(m[2] or (m[1] if m[0] == m[1] else last))) for m in _RANGE.finditer(pages)]
    if not (chosen := [one for one in excerpts if any(start <= one.page <= end for start, end in ranges)]):
        raise ToolError(f'{description} has no text on pages "{pages}". Its last page with text is {last}.')
    return chosen
