"""This module recognises the kinds of picture that models take, and converts them to and from data: URLs."""

import base64
import re

_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "webp": rb"(?s)RIFF....WEBP", "gif": rb"GIF8[79]a"}


def find_picture_type(data: bytes) -> str:
    """Return "png", "jpeg", "webp" or "gif" by a file's first bytes, or "" for any other file."""
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), "")


def to_data_url(picture: bytes) -> str:
    """Encode a picture as `Message.images` takes it."""
    return f"data:image/{find_picture_type(picture) or 'jpeg'};base64,{base64.b64encode(picture).decode()}"


def from_data_url(url: str) -> bytes:
    return base64.b64decode(url.partition(",")[2])
