"""Small pieces of work on text from outside, for every layer."""

import re

# It stops at the "](" of a Markdown link whose text is an address too.
_REST = r"(?:(?!\]\()[^\s<>\"`，。；！？、（）“”「」])"
_HOST = r"(?<![A-Za-z0-9.@/-])[A-Za-z0-9-]++(?>(?:\.[A-Za-z0-9-]++)+)(?::[0-9]++)?"
_URL = re.compile(rf"(?P<full>https?://(?>{_REST}+))|{_HOST}(?:[/?](?>{_REST}*))?", re.I)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def format_code_block(text: str, language: str = "") -> str:
    """Put a text into a Markdown fence that nothing in it can close. An empty text stays empty."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""


def sanitize_text(text: str) -> str:
    """JSON and PDFs can carry NULs and halves of surrogate pairs, which databases and Telegram refuse."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")


def fold_text(text: str) -> str:
    """A form in which texts are equal that differ only in case, spaces and punctuation."""
    return re.sub(r"\W+", "", text.casefold())


def find_urls(text: str, *, bare: bool = False) -> list[str]:
    """The distinct web addresses in a text, in order. With `bare`, also those with no scheme, such as example.org/a."""
    return list(dict.fromkeys(_trim_url(match[0]) for match in _URL.finditer(text) if bare or match["full"]))


def _trim_url(url: str) -> str:
    """Punctuation after an address is the sentence's, and so is a bracket that the address did not open."""
    surplus = {")": url.count(")") - url.count("("), "]": url.count("]") - url.count("[")}
    end = len(url)
    while (last := url[end - 1]) in ".,;:!?'*" or surplus.get(last, 0) > 0:
        surplus[last] = surplus.get(last, 0) - 1
        end -= 1
    return url[:end]
