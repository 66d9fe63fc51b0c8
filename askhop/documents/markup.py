"""All the text of an HTML file. Unlike a page from the web, none of it is taken for clutter."""

import re
from html.parser import HTMLParser

# Unmarked, 10⁵ would be 105, and a struck-out figure would run into its successor.
_MARKS = {"sup": ("^", ""), **dict.fromkeys(("s", "del", "strike"), ("~~", "~~"))}
_UNSEEN = {"script", "style", "template"}
_BLOCKS = re.compile(
    r"address|article|aside|blockquote|body|br|caption|d[dlt]|details|div|fieldset|fig(caption|ure)|footer|form"
    r"|h[1-6r]|header|legend|li|main|nav|[ou]l|option|p|pre|section|summary|table|textarea|title|tr"
)


def read_html(markup: str) -> str:
    parser = _Text()
    parser.feed(markup)
    parser.close()
    parser.end_line()
    return "\n".join(parser.lines)


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._pieces: list[str] = []
        self._unseen = self._cells = self._spanned = 0
        self._preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._part(tag)
        if tag in _UNSEEN:
            self._unseen += 1
        elif tag == "pre":
            self._preformatted = True
        elif tag in ("td", "th"):
            self.handle_data(" | " * (1 + self._spanned) if self._cells else "")
            span = dict(attrs).get("colspan") or ""
            self._cells, self._spanned = self._cells + 1, int(span) - 1 if span.isdecimal() and len(span) < 3 else 0
        elif tag in _MARKS:
            self.handle_data(_MARKS[tag][0])
        elif tag == "img":
            self.handle_data(f" {dict(attrs).get('alt') or ''} ")

    def handle_endtag(self, tag: str) -> None:
        self._part(tag)
        if tag in _UNSEEN:
            self._unseen = max(0, self._unseen - 1)
        elif tag == "pre":
            self._preformatted = False
        elif tag in _MARKS:
            self.handle_data(_MARKS[tag][1])

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self._pieces.append(data)

    def end_line(self) -> None:
        line = "".join(self._pieces)
        self._pieces.clear()
        if line.strip():
            self.lines.append(line.strip("\n") if self._preformatted else " ".join(line.split()))

    def _part(self, tag: str) -> None:
        if tag in ("tr", "table"):
            self._cells = 0
        # A table's row stays on one line, whatever its cells hold.
        if _BLOCKS.fullmatch(tag) and not self._cells:
            self.end_line()
        elif _BLOCKS.fullmatch(tag) or tag in ("button", "label"):
            self.handle_data(" ")
