"""Turns a value in a model's JSON into text: where we asked for a string, it may have written anything."""


def as_text(value: object, depth: int = 4) -> str:
    if isinstance(value, dict | list) and not depth:
        return ""
    if isinstance(value, dict):
        parts = ((key, as_text(part, depth - 1)) for key, part in value.items())
        return "; ".join(f"{key}: {text}" for key, text in parts if text)
    if isinstance(value, list):
        return ", ".join(filter(None, (as_text(part, depth - 1) for part in value)))
    return "" if value is None else str(value).strip()
