"""Lay out a table for a phone's screen."""

from itertools import islice, zip_longest

from rich.cells import cell_len

from bot.telegram.rendering.richtext import RichText, join, styled

MAX_WIDTH = 40
MAX_LABEL_LENGTH = 100


def render_table(rows: list[list[RichText]]) -> RichText:
    """Aligned columns if they fit and lose nothing by it, otherwise a list. The first row is the header."""
    columns = zip_longest(*rows, fillvalue=RichText())
    widths = [max(cell_len(cell.text) for cell in column) for column in islice(columns, MAX_WIDTH)]
    if sum(widths) + 2 * (len(widths) - 1) > MAX_WIDTH or not all(_plain(c) for row in rows for c in row):
        return _render_list(rows[0], rows[1:])
    lines = [
        "  ".join(c.text + " " * (width - cell_len(c.text)) for c, width in zip(row, widths, strict=False))
        for row in rows
    ]
    lines.insert(1, "  ".join("─" * width for width in widths))
    return styled("\n".join(line.rstrip() for line in lines), "pre")


def _plain(cell: RichText) -> bool:
    """Whether the cell means the same as one line of monospace."""
    return "\n" not in cell.text and all(s.style not in ("text_link", "strikethrough") for s in cell.spans)


def _render_list(header: list[RichText], rows: list[list[RichText]]) -> RichText:
    # Labels repeat in every item, so a header that is long, or wider than its rows, is shown once instead.
    if all(len(row) < len(header) for row in rows) or any(len(label.text) > MAX_LABEL_LENGTH for label in header):
        return join("\n\n", (_render_item([], row) for row in [header, *rows]))
    return join("\n\n", (_render_item(header, row) for row in rows))


def _render_item(header: list[RichText], row: list[RichText]) -> RichText:
    pairs = zip_longest(header[: len(row)], row, fillvalue=RichText())
    first, *rest = (label + ": " + cell if label and cell else label + cell for label, cell in pairs)
    return "• " + join("\n   ", [styled(first, "bold"), *rest])
