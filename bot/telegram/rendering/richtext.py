"""This module builds formatted text that always obeys Telegram's rules for entities."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from telegram import MessageEntity

from askhop.core.markdown import Formula

CODE = {"code", "pre"}
QUOTES = {"blockquote", "expandable_blockquote"}
MAX_URL_LENGTH = 2048

_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
# Telegram counts a message of zero-width or filler characters as empty.
_VISIBLE = re.compile(r"[^\s\x01-\x1f\u200b-\u200f\u202e\u2800\u3164\ufeff]")
# One invalid link fails the whole message, so only plainly valid addresses pass.
_URL = re.compile(r"https?://(?:[^\W_][\w-]*\.)+[^\W_][\w-]*(?::(?P<port>[0-9]{1,5}))?(?:[/?#]\S*)?", re.IGNORECASE)


@dataclass(frozen=True)
class TextRow:
    """A TextRow is one row of a table. All the rows of one table share one `header` object."""

    header: tuple["RichText", ...]
    aligns: tuple[str, ...]
    cells: tuple["RichText", ...]


@dataclass(frozen=True)
class Span:
    """A span gives `text[start:end]` a Telegram entity type, or names the formula or row that it stands for."""

    style: str
    start: int
    end: int
    url: str | None = None
    language: str | None = None
    source: Formula | TextRow | None = None
    """A rich message shows this source in place of the text."""


@dataclass(frozen=True)
class RichText:
    """Rich text is text with spans of formatting. A `str` added to it is plain text, never markup."""

    text: str = ""
    spans: tuple[Span, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", _UNSENDABLE.sub("\ufffd", self.text))

    def __bool__(self) -> bool:
        return _VISIBLE.search(self.text) is not None

    def __add__(self, other: "RichText | str") -> "RichText":
        return join("", [self, other])

    def __radd__(self, other: str) -> "RichText":
        return join("", [other, self])

    def slice(self, start: int, end: int) -> "RichText":
        """Return a part of the text. A formula or row that is cut in two stays as text."""
        spans = (
            replace(span, start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in self.spans
            if not span.source or start <= span.start < span.end <= end
        )
        return RichText(self.text[start:end], tuple(span for span in spans if span.start < span.end))

    def entities(self) -> list[MessageEntity]:
        """Return the spans as Telegram's entities, with UTF-16 offsets, outer before inner."""
        return [
            MessageEntity(
                span.style,
                utf16_length(self.text[: span.start]),
                utf16_length(self.text[span.start : span.end]),
                url=span.url,
                language=span.language,
            )
            for span in sorted(self.spans, key=lambda span: (span.start, -span.end))
            if not span.source
        ]


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def styled(content: RichText | str, style: str, language: str | None = None) -> RichText:
    """Apply a style to all of `content`. `language` is for "pre"."""
    content = _rich(content)
    if not content:
        return content
    whole = Span(style, 0, len(content.text), language=language)
    if style in CODE:
        return RichText(content.text, (whole,))
    if style in QUOTES:
        return RichText(content.text, (whole, *(s for s in content.spans if s.style not in QUOTES)))

    # Only a quote may hold code and nothing may hold a quote, so the style goes around code and into quotes.
    blocks = [span for span in content.spans if span.style in CODE | QUOTES]
    code_starts = {span.start for span in blocks if span.style in CODE}
    edges = sorted({0, whole.end, *(edge for span in blocks for edge in (span.start, span.end))})
    added = [
        Span(style, start, end)
        for start, end in pairwise(edges)
        if start not in code_starts and content.text[start:end].strip()
    ]
    others = [span for span in content.spans if span.style not in {style, *CODE, *QUOTES}]
    return RichText(content.text, (*blocks, *added, *others))


def standing_for(source: Formula | TextRow, content: RichText | str) -> RichText:
    """Mark `content` as the text form of a formula or a row, which a rich message shows in its place."""
    content = _rich(content)
    whole = Span("source", 0, len(content.text.rstrip()), source=source)
    return RichText(content.text, (whole, *content.spans)) if content else content


def link(content: RichText | str, url: str) -> RichText:
    """Link `content` to `url`, or leave it unlinked if Telegram would refuse the address."""
    content = _rich(content)
    valid = len(url) <= MAX_URL_LENGTH and url.isprintable() and _URL.fullmatch(url)
    if not content or not valid or not 0 < int(valid["port"] or 80) < 65536:
        return content
    inner = (span for span in content.spans if span.style not in {"text_link", *CODE, *QUOTES})
    return RichText(content.text, (Span("text_link", 0, len(content.text), url=url), *inner))


def join(separator: str, pieces: Iterable[RichText | str]) -> RichText:
    """Join the pieces that are not empty."""
    texts: list[str] = []
    spans: list[Span] = []
    offset = 0
    for piece in map(_rich, pieces):
        if piece.text:
            texts.append(piece.text)
            spans += (replace(span, start=span.start + offset, end=span.end + offset) for span in piece.spans)
            offset += len(piece.text) + len(separator)
    return RichText(separator.join(texts), tuple(spans))


def _rich(content: RichText | str) -> RichText:
    return RichText(content) if isinstance(content, str) else content
