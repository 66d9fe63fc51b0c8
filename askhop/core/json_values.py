"""Turns a value in a model's JSON into text: where we asked for a string, it may have written anything."""


def as_text(value: object, depth: int = 4) -> str:
    """What is nested stands in brackets, as in `stock: (north: 14; south: 0); days: 2, 5`."""
    if not isinstance(value, dict | list):
        return "" if value is None else str(value).strip()
    if not depth:
        return "…" if value else ""
    if isinstance(value, list):
        return ", ".join(filter(None, (_as_part(part, depth, isinstance(part, dict | list)) for part in value)))
    parts = ((key, _as_part(part, depth, isinstance(part, dict))) for key, part in value.items())
    return "; ".join(f"{key}: {text}" for key, text in parts if text)


def _as_part(value: object, depth: int, in_brackets: bool) -> str:
    text = as_text(value, depth - 1)
    return f"({text})" if text and in_brackets else text
