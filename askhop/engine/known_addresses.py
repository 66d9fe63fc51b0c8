"""The addresses that a model may open, or hide behind a link's words.

A page can order a model to put what it knows of the person into an address. So only addresses count that a person wrote
or that came in fetched content.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from askhop.core.strings import find_urls

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_CODE_OR_LINK = re.compile(
    r"^ *(?P<fence>```+|~~~+).*?(?:^ *(?P=fence)|\Z)|`[^`\n]*`"
    r"|!?\[(?P<label>[^\[\]\n]{0,500})\]\((?P<url>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})\)",
    re.S | re.M,
)


class KnownAddresses:
    def __init__(self, texts: Iterable[str] = (), answers: Iterable[str] = ()) -> None:
        """The links in earlier `answers` count too, since those have passed this rule."""
        # Most turns never ask, so the texts are read only then.
        self._texts, self._answers = [(text, "") for text in texts], list(answers)
        self._known: set[str] = set()

    def add(self, text: str, *, written: Iterable[str] = ()) -> None:
        """Trust the addresses in a tool's result. `written` holds the arguments that a model gave the tool.

        A tool may repeat its arguments in any form, so no address counts whose host the model has made up there.
        """
        own_words = " ".join(word for argument in written for word in argument.split() if word not in self)
        self._texts.append((text, unquote(own_words).lower()))

    def __contains__(self, url: str) -> bool:
        found = [link for answer in self._answers for link in _hidden_links(answer)]
        for text, own_words in self._texts:
            found += [address for address in find_urls(text, bare=True) if _get_host(address) not in own_words]
        self._texts, self._answers = [], []
        self._known.update(_normalize(form) for address in found for form in (address, address.partition("#")[0]))
        return _normalize(url) in self._known

    def reveal_links(self, markdown: str) -> str:
        """The text, with each link to an unknown address shown in full."""

        def reveal(match: re.Match[str]) -> str:
            if not match["url"] or match["url"] in self or "//" not in match["url"]:
                return match[0]
            return match["url"] if match["label"] in ("", match["url"]) else f"{match['label']} ({match['url']})"

        if "](" not in markdown and "]:" not in markdown:
            return markdown
        markdown = _CODE_OR_LINK.sub(reveal, markdown)
        if all(link in self for link in _hidden_links(markdown)):
            return markdown
        # A link in some rarer form is left. With this gap, nothing is a link or a link's definition.
        return markdown.replace("](", "] (").replace("]:", "] :")


def _hidden_links(markdown: str) -> list[str]:
    if "](" not in markdown and "]:" not in markdown:
        return []
    inline = [token for block in _parser().parse(markdown) for token in block.children or []]
    targets = (token.attrGet("href") or token.attrGet("src") for token in inline if token.markup != "autolink")
    return [str(target) for target in targets if "//" in str(target)]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default")


def _get_host(url: str) -> str:
    return re.split(r"[/?#:]", _normalize(url))[0].rpartition("@")[2]


def _normalize(url: str) -> str:
    host, slash, path = re.sub(r"^(https?://)?(www\.)?", "", url.strip(), flags=re.I).partition("/")
    return unquote(host.lower() + slash + path).rstrip("/.")
