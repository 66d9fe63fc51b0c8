"""Lay out a table for a phone's screen."""

from dataclasses import replace
from itertools import islice, zip_longest

from rich.cells import cell_len

from bot.telegram.rendering.richtext import RichText, TextRow, join, standing_for, styled

INDENT = "   "
MAX_WIDTH = 40
MAX_LABEL_LENGTH = 100
MAX_RICH_COLUMNS = 20


def render_table(rows: list[list[RichText]], aligns: list[str]) -> RichText:
    """Aligned columns if they fit and lose nothing by it, otherwise a list. The first row is the header."""
    columns = zip_longest(*rows, fillvalue=RichText())
    widths = [max(cell_len(cell.text) for cell in column) for column in islice(columns, MAX_WIDTH)]
    fits = sum(widths) + 2 * (len(widths) - 1) <= MAX_WIDTH and all(_plain(cell) for row in rows for cell in row)
    gap, (head, *body) = ("\n", _render_columns(rows, widths)) if fits else ("\n\n", _render_list(rows[0], rows[1:]))
    pieces = [join(gap, [head, *body[:1]]), *body[1:]]
    if len(widths) <= MAX_RICH_COLUMNS:
        header, cells = tuple(rows[0]), rows[1:] or [[]]
        pieces = [standing_for(TextRow(header, tuple(aligns), tuple(c)), p) for c, p in zip(cells, pieces, strict=True)]
    whole = join(gap, pieces)
    return RichText(whole.text, (*styled(whole.text, "pre").spans, *whole.spans)) if fits else whole


def _render_columns(rows: list[list[RichText]], widths: list[int]) -> list[RichText]:
    """The header with its rule, and then each row."""
    lines = [
        "  ".join(c.text + " " * (width - cell_len(c.text)) for c, width in zip(row, widths, strict=False)).rstrip()
        for row in rows
    ]
    lines[0] += "\n" + "  ".join("─" * width for width in widths).rstrip()
    return [RichText(line) for line in lines]


def _plain(cell: RichText) -> bool:
    """Whether the cell means the same as one line of monospace."""
    return "\n" not in cell.text and all(s.style not in ("text_link", "strikethrough") for s in cell.spans)


def _render_list(header: list[RichText], rows: list[list[RichText]]) -> list[RichText]:
    """The header, if it is shown apart, and then each row."""
    # Labels repeat in every item, so a header that is long, or wider than its rows, is shown once instead.
    if all(len(row) < len(header) for row in rows) or any(len(label.text) > MAX_LABEL_LENGTH for label in header):
        return [_render_item([], row) for row in [header, *rows]]
    return [RichText(), *(_render_item(header, row) for row in rows)]


def _render_item(header: list[RichText], row: list[RichText]) -> RichText:
    pairs = zip_longest(header[: len(row)], row, fillvalue=RichText())
    first, *rest = (label + ": " + cell if label and cell else label + cell for label, cell in pairs)
    return "• " + _indent(join("\n", [styled(first, "bold"), *rest]))


def _indent(item: RichText) -> RichText:
    def move(position: int) -> int:
        return position + len(INDENT) * item.text.count("\n", 0, position)

    spans = (replace(span, start=move(span.start), end=move(span.end)) for span in item.spans)
    return RichText(item.text.replace("\n", "\n" + INDENT), tuple(spans))
