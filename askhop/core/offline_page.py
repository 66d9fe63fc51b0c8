"""An offline page is an HTML file that runs nothing and fetches nothing, such as an export or a research report."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any


def fill_page(template: Path, **values: Any) -> Iterator[str]:
    """Yield the pieces of a page. The template extends offline_page.html, and has a stylesheet of its own name."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = template.with_suffix(".css").read_text(encoding="utf-8")
    style_hash = b64encode(sha256(style.encode()).digest()).decode()
    return environment.get_template(template.name).generate(values, style=style, style_hash=style_hash)
