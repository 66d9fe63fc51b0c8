"""Bytes to text."""


def decode_text(data: bytes) -> tuple[str, str]:
    """The text with plain line ends, and its encoding as chardet names it. Raises UnicodeError for what is not text."""
    from chardet import EncodingEra, detect

    found = detect(data, encoding_era=EncodingEra.MODERN_WEB, prefer_superset=True, max_bytes=len(data) + 1)
    if not (encoding := found["encoding"]):
        raise UnicodeError("not text")
    return data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n"), encoding
