"""This module keeps the addresses that a model may open, or hide behind a link's words.

A page can order a model to put what it knows of the person into an address. So an address counts only if a person
wrote it or it came in fetched content.
"""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from askhop.core.markdown import MarkdownLink, find_links, is_web_address
from askhop.core.strings import find_urls


class KnownAddresses:
    """The addresses that one turn trusts. Ask with `url in addresses`."""

    def __init__(self, texts: Iterable[str] = (), answers: Iterable[str] = ()) -> None:
        """Trust the addresses in `texts`, and the links in earlier `answers`, which have passed this guard."""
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
        found = [link.url for answer in self._answers for link in find_links(answer)]
        for text, own_words in self._texts:
            found += [address for address in find_urls(text, bare=True) if get_host(address) not in own_words]
        self._texts, self._answers = [], []
        self._known.update(_normalize(form) for address in found for form in (address, address.partition("#")[0]))
        return _normalize(url) in self._known

    def reveal_links(self, markdown: str) -> str:
        """Rewrite each link to an unknown address, so that the address is shown in full."""
        unknown = self._find_unknown(markdown)
        if not unknown:
            return markdown
        pieces, position = [], 0
        for link in unknown:
            if link.start is not None and link.start >= position:
                pieces += [markdown[position : link.start], _spell_out(link)]
                position = link.start + len(link.written)
        markdown = "".join([*pieces, markdown[position:]])
        # A link is left if it had no offset, or stood inside or around another. With this gap, nothing is a link.
        return markdown.replace("](", "] (") if self._find_unknown(markdown) else markdown

    def _find_unknown(self, markdown: str) -> list[MarkdownLink]:
        return [link for link in find_links(markdown) if link.url not in self]


def _spell_out(link: MarkdownLink) -> str:
    words, _, target = link.written.removeprefix("!")[1:-1].rpartition("](")
    target = target.strip()
    return target if words in ("", target) else f"{words} ({target})"


def get_host(url: str) -> str:
    """Return the host that an address leads to. What stands before an @ only looks like one."""
    url = url.strip()
    authority = re.split(r"[/?#]", url.partition("://")[2] if is_web_address(url) else url)[0]
    return _normalize(authority.rpartition("@")[2].partition(":")[0])


def _normalize(url: str) -> str:
    url = url.strip()
    host, slash, path = (url.partition("://")[2] if is_web_address(url) else url).partition("/")
    return unquote(host.lower().removeprefix("www.") + slash + path).rstrip("/.")
