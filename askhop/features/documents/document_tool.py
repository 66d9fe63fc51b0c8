"""The `document` tool: one of the files in a turn's scope, whole if it fits, or else by pages or parts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from askhop.core.records import Observation
from askhop.core.tool import Tool, ToolError
from askhop.core.tool_arguments import WrongArguments
from askhop.core.tool_results import fit_passages
from askhop.core.tool_signatures import read_signature
from askhop.core.translator import Translator
from askhop.features.documents.stored import describe_document, find_by_name, to_passage
from memory import documents
from memory.database import Database
from memory.documents import Excerpt
from memory.turns import Turn

DESCRIPTION = (
    "Opens one of the user's files by name. To summarise, translate or search all of a long one, give only a goal."
)
MAX_LISTED = 100

_RANGE = re.compile(r"(\d{1,6})(?:\s*(?:[-–—~:]|\.\.|to)\s*(\d{1,6})?)?")


@dataclass(frozen=True)
class DocumentReader:
    database: Database
    turn: Turn
    result_tokens: int

    @property
    def tool(self) -> Tool:
        return Tool("document", DESCRIPTION, self.open)

    async def open(
        self,
        name: str,
        pages: Annotated[str, 'such as "25-27"'] = "",
        goal: Annotated[str, "the task in full, to be done on every part"] = "",
        part: int = 0,
    ) -> Observation:
        """A `goal` is not used here: where the text does not fit, the turn has the model go through all its parts."""
        async with self.database.read() as db:
            stored = await documents.of_owner(db, self.turn.memory_owner)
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
        await self.database.run_write(
            self.turn.memory_owner, lambda db: documents.record_use(db, self.turn.id, [document.id])
        )
        translate = Translator(self.turn.language)
        passages = (to_passage(excerpt, translate) for excerpt in excerpts)
        return await fit_passages(passages, self.result_tokens, part=part, note=" ".join(notes).strip())


def find_task(arguments: str | Mapping[str, Any]) -> tuple[str, str] | None:
    """The file's name and the goal, if a call with these arguments sets a task over all that it opens."""
    try:
        named = read_signature(partial(DocumentReader.open, None)).parse(arguments)  # type: ignore[arg-type]
    except WrongArguments:
        return None
    return (named["name"], named["goal"]) if named.get("goal") and not named.get("part") else None


def _select_pages(excerpts: list[Excerpt], pages: str, description: str) -> list[Excerpt]:
    last = excerpts[-1].page
    ranges = [(int(m[1]), int(m[2] or (m[1] if m[0] == m[1] else last))) for m in _RANGE.finditer(pages)]
    if not (chosen := [one for one in excerpts if any(start <= one.page <= end for start, end in ranges)]):
        raise ToolError(f'{description} has no text on pages "{pages}". Its last page with text is {last}.')
    return chosen
