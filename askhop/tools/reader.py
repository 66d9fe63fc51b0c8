"""Reads a web page: its main text, in passages."""

import asyncio
import re
from dataclasses import dataclass

from askhop.runtime.threads import in_own_thread
from askhop.text.decoding import decode
from askhop.text.passages import LENGTH, MAX_PASSAGES, cut
from askhop.text.ranking import rank
from askhop.tools.download import Downloader, Page
from askhop.tools.tool import ToolError
from strategies.records import Observation, Passage, Source
from strategies.text import clip

DESCRIPTION = "Reads a web page; the input is its URL, and after it any words to look for."

_URL_CHARACTER = r"[^\s<>\"`，。；！？、）“”]"
_URL = re.compile(rf"[a-z]{{2,10}}://(?:(?!\]\(){_URL_CHARACTER})+", re.I)
_BARE_URL = re.compile(rf"^[\w-]+(?:\.[\w-]+)+{_URL_CHARACTER}*")
_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w-]+)", re.I)
# As in browsers, these labels stand for the larger encodings that pages really use.


@dataclass(frozen=True)
class Reader:
    downloader: Downloader
    seconds: float = 15

    async def read(self, text: str) -> Observation:
        url, words = _url_and_words(text.strip()[:4000])
        try:
            async with asyncio.timeout(self.seconds):
                page = await self.downloader.get(url)
                return await in_own_thread(lambda: _observation(page, words))
        except TimeoutError:
            raise ToolError(f"The page did not load within {self.seconds:g} seconds.") from None
        except UnicodeError:
            raise ToolError("The page or its address is not readable text.") from None


def _url_and_words(text: str) -> tuple[str, str]:
    match = _URL.search(text) or _BARE_URL.search(text)
    if not match:
        raise ToolError("Give the page's URL, starting with https://.")
    # Alone, a URL is exact (some end in a full stop). In a sentence, punctuation may follow it.
    url = match[0] if match[0] == text else match[0].rstrip(".,;:!?'")
    # A closing bracket belongs to the URL only if it opened there.
    for opening, closing in ("()", "[]"):
        if url.count(closing) > url.count(opening):
            url = url.removesuffix(closing)
    return url if "://" in url else f"https://{url}", text.replace(url, " ")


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
