"""The HTML export: one page that runs nothing and fetches nothing."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from markdown_it import rules_block

from askhop.locales.catalogue import Catalogue
from bot.export.transcript import Transcript, is_web_address
from bot.telegram.rendering.dialect import Parser

_FOLDER = Path(__file__).parent


class _AnswerParser(Parser):
    """Reads an answer as the chat does, so that sums, paths and formulas look the same. Raw HTML is off."""

    def __init__(self) -> None:
        super().__init__()
        self.options["breaks"] = True
        # An image becomes a link.
        self.enable("inline").disable(["image", "display_formula"])
        self.block.ruler.at("table", rules_block.table, {"alt": ["paragraph"]})

    def validateLink(self, url: str) -> bool:
        return is_web_address(url)

    def as_html(self, answer: str) -> str:
        tokens = self.parse(answer)
        for token in tokens:
            # The page's policy forbids the style attribute by which a table's columns are aligned.
            if style := token.attrs.pop("style", None):
                token.attrSet("class", str(style).removeprefix("text-align:"))
        return str(self.renderer.render(tokens, self.options, {}))


def as_html(transcript: Transcript, say: Catalogue) -> Iterator[str]:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = (_FOLDER / "page.css").read_text(encoding="utf-8")
    return environment.get_template("page.html").generate(
        transcript=transcript,
        say=say,
        markdown=_AnswerParser().as_html,
        style=style,
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )
