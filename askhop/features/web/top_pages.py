"""A search opens its top pages, so that a model seldom needs another round to read them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from askhop.core.records import Passage
from askhop.core.tool import ToolError
from askhop.core.tool_results import fit_passages
from askhop.features.web.reader import Contents

log = logging.getLogger(__name__)

SECONDS = 4
PAGE_TOKENS = 600


@dataclass(frozen=True)
class TopPages:
    """TopPages takes from the pages of the first `count` results what bears on the query."""

    load: Callable[[str], Awaitable[Contents]]
    count: int

    async def find_excerpts(self, query: str, results: Sequence[Passage]) -> dict[int, list[Passage]]:
        """Return the passages for each result, by its position. A page that is refused or slow has none."""
        positions: dict[str, int] = {}
        for position, result in enumerate(results):
            if result.source.url and len(positions) < self.count:
                positions.setdefault(result.source.url, position)
        excerpts = await asyncio.gather(*(self._excerpt(query, results[n]) for n in positions.values()))
        return {position: excerpt for position, excerpt in zip(positions.values(), excerpts, strict=True) if excerpt}

    async def _excerpt(self, query: str, result: Passage) -> list[Passage]:
        try:
            async with asyncio.timeout(SECONDS):
                contents = await self.load(result.source.url)
                best = (await fit_passages(contents.passages, PAGE_TOKENS, goal=query)).shown_passages
        except (ToolError, TimeoutError):
            return []
        except Exception as error:
            # A page that nobody asked for must not cost the search its results.
            log.warning("A search result's page failed with %s", type(error).__name__)
            return []
        # A web page is one source with its snippet. A file's passages keep their page numbers.
        return [
            replace(one, source=one.source if contents.file else result.source, date=result.date or one.date)
            for one in best
        ]
