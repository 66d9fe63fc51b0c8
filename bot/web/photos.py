"""This module shrinks a photo. It runs in a child process, so it imports nothing of ours."""

from io import BytesIO

LONGEST_SIDE = 2560


def shrink(photo: bytes) -> bytes:
    from PIL import Image, ImageOps

    image, shrunk = ImageOps.exif_transpose(Image.open(BytesIO(photo))).convert("RGBA"), BytesIO()
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    on_white.convert("RGB").save(shrunk, "JPEG", quality=80)
    return shrunk.getvalue()
