"""Small repairs to text from outside, for every layer."""


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def storable(text: str) -> str:
    """JSON and PDFs can carry NULs and halves of surrogate pairs, which databases and Telegram refuse."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")
