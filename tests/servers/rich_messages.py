"""This module refuses the rich messages that Telegram would, and gives what a reader sees of the others.

It goes by the Bot API's documented types and limits, even where the server is said to be more lenient.
"""

from dataclasses import dataclass, field

MAX_LENGTH, MAX_BLOCKS, MAX_DEPTH, MAX_COLUMNS = 32_768, 500, 16, 20

_STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler", "code", "marked", "subscript", "superscript"}
# Each block's required fields, and its optional ones. Those with media or buttons are left out: askhop must send none.
_BLOCKS = {
    "paragraph": ({"text"}, set()),
    "heading": ({"text", "size"}, set()),
    "footer": ({"text"}, set()),
    "pre": ({"text"}, {"language"}),
    "blockquote": ({"blocks"}, {"credit"}),
    "table": ({"cells"}, {"is_bordered", "is_striped", "is_compact", "caption"}),
    "mathematical_expression": ({"expression"}, set()),
}


class InvalidRichMessage(Exception):
    pass


@dataclass
class Shown:
    text: str = ""
    """It has a line for each block and row, with " | " between cells, and each formula's LaTeX between ⟦ and ⟧."""
    blocks: int = 0
    code: list = field(default_factory=list)
    urls: list = field(default_factory=list)
    formulas: list = field(default_factory=list)
    tables: list = field(default_factory=list)
    """Each table is given as rows of strings."""


def read_rich_message(message):
    forms = message.keys() & {"blocks", "html", "markdown"}
    _require(len(forms) == 1, "can't parse InputRichMessage: exactly one of blocks, html and markdown must be used")
    _require(forms == {"blocks"}, "can't parse InputRichMessage: this server takes blocks, not markup")
    shown = Shown()
    shown.text = _read_blocks(message["blocks"], shown, 1)
    _require(shown.text.strip(), "RICH_MESSAGE_EMPTY")
    _require(len(shown.text) <= MAX_LENGTH, "RICH_MESSAGE_TEXT_TOO_LONG")
    _require(shown.blocks <= MAX_BLOCKS, "RICH_MESSAGE_BLOCKS_TOO_MANY")
    return shown


def _read_blocks(blocks, shown, depth):
    _require(isinstance(blocks, list) and blocks, "RICH_MESSAGE_EMPTY")
    return "\n".join(_read_block(block, shown, depth) for block in blocks)


def _read_block(block, shown, depth):
    _require(block.get("type") in _BLOCKS, "can't parse InputRichBlock: Unsupported type specified")
    required, optional = _BLOCKS[kind := block["type"]]
    _require(required <= block.keys() - {"type"} <= required | optional, f"can't parse InputRichBlock: {kind}")
    shown.blocks += 1
    if kind == "blockquote":
        _require(depth < MAX_DEPTH, "RICH_MESSAGE_DEPTH_INVALID")
        return _read_blocks(block["blocks"], shown, depth + 1)
    if kind == "table":
        _require(block["cells"] and all(block["cells"]), "RICH_MESSAGE_CONTENT_REQUIRED")
        _require(max(map(len, block["cells"])) <= MAX_COLUMNS, "RICH_MESSAGE_TABLE_COLS_TOO_MANY")
        shown.blocks += len(block["cells"])
        shown.tables.append([[_read_cell(cell, shown, depth) for cell in row] for row in block["cells"]])
        return "\n".join(" | ".join(row) for row in shown.tables[-1])
    text = _read_text(block.get("text", block), shown, depth)
    _require(text or kind == "paragraph", "RICH_MESSAGE_CONTENT_REQUIRED")
    shown.code += [text] * (kind == "pre")
    return text


def _read_cell(cell, shown, depth):
    _require(cell.get("align") in ("left", "center", "right"), "can't parse RichBlockTableCell: invalid align")
    _require(cell.get("valign") in ("top", "middle", "bottom"), "can't parse RichBlockTableCell: invalid valign")
    return _read_text(cell.get("text", ""), shown, depth + 1)


def _read_text(node, shown, depth):
    _require(depth <= MAX_DEPTH, "RICH_MESSAGE_DEPTH_INVALID")
    if isinstance(node, str):
        return node
    if isinstance(node, list):
        return "".join(_read_text(item, shown, depth) for item in node)
    if node.get("type") == "mathematical_expression":
        _require(node.get("expression", "").strip(), "RICH_MESSAGE_CONTENT_REQUIRED")
        shown.formulas.append(node["expression"])
        return f"⟦{node['expression']}⟧"
    _require(
        node.get("type") in {*_STYLES, "url"} and "text" in node, "can't parse RichText: Unsupported type specified"
    )
    text = _read_text(node["text"], shown, depth + 1)
    if node["type"] == "url":
        _require(node.get("url", "").lower().startswith(("http://", "https://")), "RICH_MESSAGE_URL_INVALID")
        shown.urls.append(node["url"])
    shown.code += [text] * (node["type"] == "code")
    return text


def _require(condition, description):
    if not condition:
        raise InvalidRichMessage(description)
