"""The HTML export: one page that runs nothing and fetches nothing."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from askhop.core.markdown import HtmlParser
from askhop.core.translator import Translator
from bot.export.transcript import WordedExport

_FOLDER = Path(__file__).parent


def as_html(transcript: WordedExport, translate: Translator) -> Iterator[str]:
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
        translate=translate,
        markdown=HtmlParser().as_html,
        style=style,
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )
