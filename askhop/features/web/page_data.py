"""This module reads what a page says to programs: its structured data, or the items of a feed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import unescape
from urllib.parse import urljoin

from lxml import etree, html

from askhop.core.strings import clip

# A page that has scripts and less text than this probably draws its content with them.
THIN_TEXT = 200
PLACEHOLDER_TEXT = 25
SUMMARY_CHARACTERS = 600
_BARE_AMPERSAND = re.compile(rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\w+);)", re.S)
# These describe the site and its layout, and not the page's subject.
_SKIPPED_TYPES = ("BreadcrumbList", "WebSite", "ImageObject", "SiteNavigationElement")
_SKIPPED_KEYS = ("@context", "@id", "image", "logo", "thumbnailUrl", "potentialAction", "mainEntityOfPage", "isPartOf")


@dataclass(frozen=True)
class PageData:
    """PageData is what a page holds besides the text that it shows."""

    structured: str = ""
    description: str = ""
    needs_scripts: bool = False
    is_placeholder: bool = False
    """Whether all that it shows without its scripts is a word or two, such as "Loading…"."""
    is_video: bool = False


def read_page_data(markup: str, shown: str) -> PageData:
    """Read a page's JSON-LD and description. A long value that is in its `shown` text is not given twice."""
    root = etree.fromstring(markup.encode(), html.HTMLParser(encoding="utf-8", huge_tree=True))
    if root is None:
        return PageData()
    lines: list[str] = []
    for script in root.xpath("//script[contains(@type, 'ld+json')]"):
        with suppress(ValueError, RecursionError):
            # Numbers stay as they are written, and many sites leave line breaks in their strings.
            lines += _word_data(json.loads(script.text or "", strict=False, parse_float=str), "", shown)
    description = root.xpath("string(//meta[@name='description' or @property='og:description']/@content)").strip()
    is_video = root.xpath("starts-with(//meta[@property='og:type']/@content, 'video')")
    has_scripts = root.xpath("boolean(//script)")
    etree.strip_elements(root, "script", "style", "noscript", "template", "title", "nav", "footer", with_tail=False)
    text = root.xpath("normalize-space(.)")
    needs_scripts = has_scripts and len(text) < THIN_TEXT
    is_slight = len(text) <= PLACEHOLDER_TEXT and len(shown) < THIN_TEXT and not any(map(str.isdigit, text))
    is_placeholder = needs_scripts and is_slight and not root.xpath("//a[@href]")
    return PageData("\n".join(lines), description, needs_scripts, is_placeholder, is_video)


def _word_data(value: object, label: str, shown: str, depth: int = 0) -> Iterator[str]:
    """Yield a value of JSON-LD as the lines of a nested list."""
    indent = "  " * min(depth, 6)
    if isinstance(value, list):
        for item in value:
            yield from _word_data(item, label, shown, depth)
    elif isinstance(value, dict):
        if value.get("@type") in _SKIPPED_TYPES:
            return
        heading = " ".join(filter(None, [label, f"({value['@type']})" if "@type" in value else ""]))
        if heading:
            yield f"{indent}- {heading}"
        for key, item in value.items():
            if key not in ("@type", *_SKIPPED_KEYS):
                yield from _word_data(item, "" if key == "@graph" else key, shown, depth + bool(heading))
    elif value is not None:
        text = " ".join(unescape(str(value)).removeprefix("https://schema.org/").split())
        if text and not (len(text) > THIN_TEXT and text[:80] in shown and text[-80:] in shown):
            yield f"{indent}- {label}: {text}"


def read_feed(body: bytes, url: str) -> tuple[str, list[str]] | None:
    """Return the title and the items of an RSS or Atom feed, or None for anything else."""
    if not any(tag in body[:2048] for tag in (b"<rss", b"<feed", b"<rdf:RDF")):
        return None
    root = None
    with suppress(etree.XMLSyntaxError):
        # Many feeds have a bare &, and the parser would drop it from their links.
        root = etree.fromstring(
            _BARE_AMPERSAND.sub(_escape, body.lstrip()), etree.XMLParser(recover=True, resolve_entities=False)
        )
    if root is None or root.tag.rpartition("}")[2] not in ("rss", "feed", "RDF"):
        return None
    paths = "{*}channel/{*}item", "{*}item", "{*}entry"
    items = [_word_item(item, url) for path in paths for item in root.findall(path)]
    return (_find_text(root, "{*}title", "{*}channel/{*}title"), items) if items else None


def _escape(match: re.Match[bytes]) -> bytes:
    return b"&amp;" if match[0] == b"&" else match[0]


def _word_item(item: etree._Element, url: str) -> str:
    links = [link for link in item.findall("{*}link") if link.get("rel", "alternate") == "alternate"]
    link = next(filter(None, (link.get("href") or (link.text or "").strip() for link in links)), "")
    with suppress(ValueError):
        link = link and urljoin(url, link)
    title = _find_text(item, "{*}title")
    day = _find_text(item, "{*}pubDate", "{*}published", "{*}updated", "{*}date")
    summary = _find_text(item, "{*}summary", "{*}description", "{*}group/{*}description", "{*}content", "{*}encoded")
    if summary:
        parsed = etree.fromstring(f"<p>{summary}".encode(), html.HTMLParser(encoding="utf-8"))
        summary = " ".join(" ".join(parsed.itertext()).split())
    lines = title, day, link, clip(summary, SUMMARY_CHARACTERS) if link else summary
    return "- " + "\n  ".join(filter(None, lines))


def _find_text(element: etree._Element, *paths: str) -> str:
    """Return the text at the first of these paths that has any."""
    texts = (" ".join("".join(found.itertext()).split()) for path in paths for found in element.findall(path))
    return unescape(next(filter(None, texts), ""))
