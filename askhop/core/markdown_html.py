"""A model's Markdown as HTML in which its text stays text."""

import re
from collections.abc import Sequence

from markdown_it import rules_block
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from askhop.core.markdown import Parser


def is_web_address(url: str) -> bool:
    return bool(re.match(r"https?://", url, re.I))


class HtmlParser(Parser):
    """Reads an answer as the chat does, so that sums, paths and formulas look the same. Raw HTML is off."""

    def __init__(self) -> None:
        super().__init__()
        self.options["breaks"] = True
        # An image becomes a link.
        self.enable("inline").disable(["image", "display_formula"])
        self.block.ruler.at("table", rules_block.table, {"alt": ["paragraph"]})
        self.add_render_rule("formula", RendererHTML.text)

    def validateLink(self, url: str) -> bool:
        return is_web_address(url)

    def as_html(self, answer: str) -> str:
        return self.render_tokens(self.parse(answer))

    def render_tokens(self, tokens: Sequence[Token]) -> str:
        for token in tokens:
            # The page's policy forbids the style attribute by which a table's columns are aligned.
            if style := token.attrs.pop("style", None):
                token.attrSet("class", str(style).removeprefix("text-align:"))
        return str(self.renderer.render(tokens, self.options, {}))
