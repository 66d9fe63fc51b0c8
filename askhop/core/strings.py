"""This module has the small string helpers that every layer uses."""

import re

# An address stops at the "](" of a Markdown link whose text is an address too.
_REST = r"(?:(?!\]\()[^\s<>\"`，。；！？、（）“”「」])"
_HOST = r"(?<![A-Za-z0-9.@/-])[A-Za-z0-9-]++(?>(?:\.[A-Za-z0-9-]++)+)(?::[0-9]++)?"
_URL = re.compile(rf"(?P<full>https?://(?>{_REST}+))|{_HOST}(?:[/?](?>{_REST}*))?", re.I)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def clip(text: str, length: int) -> str:
    """Cut a label for a screen to `length` characters. Text for a model goes through `tokens.shorten`."""
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def format_code_block(text: str, language: str = "") -> str:
    """Put a text into a Markdown fence that nothing in it can close. An empty text stays empty."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""


def printable(text: str) -> str:
    """Drop the control characters from a text, since models and pages must not get to drive a terminal."""
    return _CONTROL.sub("", text)


def sanitize_text(text: str) -> str:
    """Drop NULs and replace lone surrogates, which JSON and PDFs can carry, and databases and Telegram refuse."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")


def fold_text(text: str) -> str:
    """Drop a text's case, spaces and punctuation, so that texts which differ only in those are equal."""
    return re.sub(r"\W+", "", text.casefold())


def find_urls(text: str, *, bare: bool = False) -> list[str]:
    """Find the distinct web addresses in a text, in order. With `bare`, one such as example.org/a counts too."""
    return list(dict.fromkeys(_trim_url(match[0]) for match in _URL.finditer(text) if bare or match["full"]))


def _trim_url(url: str) -> str:
    """Trim the sentence's punctuation from the end of an address, and any bracket that the address did not open."""
    surplus = {")": url.count(")") - url.count("("), "]": url.count("]") - url.count("[")}
    end = len(url)
    while (last := url[end - 1]) in ".,;:!?'*" or surplus.get(last, 0) > 0:
        surplus[last] = surplus.get(last, 0) - 1
        end -= 1
    return url[:end]
