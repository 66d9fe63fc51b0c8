"""The HTML export: one page that runs nothing and fetches nothing."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from askhop.locales.catalogue import Catalogue
from askhop.text.markdown_html import HtmlParser
from bot.export.transcript import Transcript

_FOLDER = Path(__file__).parent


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
        markdown=HtmlParser().as_html,
        style=style,
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )
