"""This module recognises pictures, encodes them for a model, and words a message whose pictures it does not get."""

import base64
import re
from dataclasses import replace
from io import BytesIO

from askhop.core.records import Message

MAX_PICTURES = 5
"""A tool's result shows a model this many pictures at most, since each is paid for again in every later call."""
MAX_PICTURE_BYTES = 2_000_000
"""Ten larger pictures, once they are in base64, are more than some servers take in one request."""
MAX_SIDE, SCALED_SIDE = 2560, 2000
"""The first is the longest side of a Telegram photo, which is left as it is."""
MAX_PIXELS = 50_000_000

ATTACHED = "[Picture attached]"
NOT_SHOWN = "[A picture was attached here, which you cannot see. Say so if the answer depends on it.]"

_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "webp": rb"(?s)RIFF....WEBP", "gif": rb"GIF8[79]a"}


def find_picture_type(data: bytes) -> str:
    """Return "png", "jpeg", "webp" or "gif" by a file's first bytes, or "" for any other file."""
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), "")


def fit_picture(picture: bytes) -> bytes:
    """Scale a large picture down for a model. One that is broken, or too vast to decode, comes back as it is."""
    if not find_picture_type(picture):
        return picture
    from PIL import Image, ImageOps

    try:
        image = Image.open(BytesIO(picture), formats=list(_SIGNATURES))
        if len(picture) <= MAX_PICTURE_BYTES and max(image.size) <= MAX_SIDE:
            return picture
        image.draft("RGB", (SCALED_SIDE, SCALED_SIDE))
        if image.width * image.height > MAX_PIXELS:
            return picture
        image.thumbnail((SCALED_SIDE, SCALED_SIDE))
        # JPEG has no transparency, and the copy has no note of how the camera was held.
        upright = ImageOps.exif_transpose(image).convert("RGBA")
        flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return picture
    scaled = BytesIO()
    flat.save(scaled, "JPEG", quality=80)
    return scaled.getvalue()


def to_data_url(picture: bytes) -> str:
    """Encode a picture as `Message.images` takes it."""
    return f"data:image/{find_picture_type(picture) or 'jpeg'};base64,{base64.b64encode(picture).decode()}"


def from_data_url(url: str) -> bytes:
    return base64.b64decode(url.partition(",")[2])


def put_into_words(text: str, description: str) -> str:
    """Word a message for a model that does not get its pictures. `description` is empty if there is none."""
    return f"[Picture] {description}\n\n{text}" if description else f"{NOT_SHOWN}\n{text}"


def present_pictures(message: Message, *, can_see: bool) -> Message:
    """Mark a message that has pictures, since some servers drop them in silence, or else put them into words."""
    if not message.images:
        return message
    if can_see:
        return replace(message, content=f"{ATTACHED}\n{message.content}")
    return replace(message, content=put_into_words(message.content, message.alt_text), images=())
