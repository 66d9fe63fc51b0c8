"""Reads a web page: its main text, in passages."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from askhop.runtime.threads import in_own_thread
from askhop.text.decoding import decode
from askhop.text.passages import LENGTH, MAX_PASSAGES, cut
from askhop.text.ranking import rank
from askhop.tools.arguments import WrongArguments
from askhop.tools.signatures import read_signature
from askhop.tools.tool import ToolContext, ToolError
from askhop.tools.web.download import Downloader, Page
from strategies.records import Observation, Passage, Source
from strategies.text import clip, find_urls

DESCRIPTION = "Reads a web page; the input is its URL, and after it any words to look for."

_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w-]+)", re.I)
# As in browsers, these labels stand for the larger encodings that pages really use.


@dataclass(frozen=True)
class Reader:
    downloader: Downloader
    seconds: float = 15

    async def read(self, url: str, goal: str = "", part: int = 0, *, context: ToolContext) -> Observation:
        url, words = _split_url(url)
        if not url:
            raise ToolError("Give the page's URL, starting with https://.")
        try:
            async with asyncio.timeout(self.seconds):
                page = await self.downloader.get(url)
                return await in_own_thread(lambda: _observation(page, f"{goal} {words}"))
        except TimeoutError:
            raise ToolError(f"The page did not load within {self.seconds:g} seconds.") from None
        except UnicodeError:
            raise ToolError("The page or its address is not readable text.") from None


def find_url_to_read(arguments: str | Mapping[str, Any]) -> str:
    """The URL that a call of `read` with these arguments would open, or "" if it would open none."""
    try:
        named = read_signature(partial(Reader.read, None, context=None)).parse(arguments)  # type: ignore[arg-type]
    except WrongArguments:
        return ""
    return _split_url(named["url"])[0]


def _split_url(text: str) -> tuple[str, str]:
    """The URL in a text, or "", and the other words."""
    text = text.strip()
    # Alone, a URL is exact (some end in a full stop). In a sentence, punctuation may follow it.
    if re.fullmatch(r"https?://\S+", text, re.I):
        return text, ""
    if urls := find_urls(text):
        return urls[0], text.replace(urls[0], " ").strip()
    if (hosts := find_urls(text, bare=True)) and text.startswith(hosts[0]):
        return f"https://{hosts[0]}", text.removeprefix(hosts[0]).strip()
    return "", text


def _observation(page: Page, words: str) -> Observation:
    passages = _passages(page)[:MAX_PASSAGES]
    if not passages:
        return Observation("The page has no readable text.")
    shown = rank(words, passages)[:3]
    return Observation("\n".join([f"{shown[0].source.title}:", *(p.text for p in shown)]), passages)


def _passages(page: Page) -> tuple[Passage, ...]:
    text, title, date = _decoded(page), "", ""
    if "html" in page.content_type:
        import trafilatura

        found = trafilatura.bare_extraction(
            text,
            include_comments=False,
            with_metadata=True,
            # A date that is only guessed from the text would mislead.
            date_extraction_params={"extensive_search": False, "original_date": True},
        )
        if found is None or isinstance(found, dict):
            return ()
        text, title, date = found.text or "", found.title or "", found.date or ""
    return cut(text[: MAX_PASSAGES * LENGTH], Source(clip(title or page.url, 150), page.url), date)


def _decoded(page: Page) -> str:
    head = page.body[:2048].decode("ascii", "ignore") if "html" in page.content_type else ""
    label = _CHARSET.search(f"{page.content_type} {head}")
    return decode(page.body, label[1] if label else "")
