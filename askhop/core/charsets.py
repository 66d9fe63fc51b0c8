"""Bytes to text."""


def decode_text(data: bytes, declared: str = "") -> tuple[str, str]:
    """The text with plain line ends, and its encoding as chardet names it. Raises UnicodeError for what is not text.

    `declared` is the charset that a server or an email gave. Labels are often stale, so Unicode stays a candidate.
    """
    from chardet import EncodingEra, detect
    from chardet.registry import lookup_encoding

    named: str | None = lookup_encoding(declared)
    if named in ("ascii", "iso8859-1"):
        named = "cp1252"  # As in browsers.
    found = detect(
        data,
        encoding_era=EncodingEra.ALL if named else EncodingEra.MODERN_WEB,
        include_encodings=[named, "utf-8", "utf-8-sig", "utf-16"] if named else None,
        no_match_encoding=named or "cp1252",
        prefer_superset=True,
        max_bytes=len(data) + 1,
    )
    if not (encoding := found["encoding"]):
        raise UnicodeError("not text")
    return data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n"), encoding


def decode_settings(data: bytes) -> str:
    """For the files that every start reads. chardet would load 27 MB of models even for ASCII, and keep them."""
    from bs4 import UnicodeDammit

    return (UnicodeDammit(data, user_encodings=["utf-8"]).unicode_markup or "").replace("\r\n", "\n")
