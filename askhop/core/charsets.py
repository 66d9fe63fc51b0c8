"""This module decodes bytes whose encoding is unknown or may be mislabelled."""


def decode_text(data: bytes, declared: str = "") -> tuple[str, str]:
    """Return the text with plain line ends, and its encoding as chardet names it, or raise UnicodeError.

    `declared` is the charset that a server or an email gave. Labels are often stale, so Unicode stays a candidate.
    """
    from chardet import EncodingEra, detect
    from chardet.registry import lookup_encoding

    named: str | None = lookup_encoding(declared)
    if named in ("ascii", "iso8859-1"):
        named = "cp1252"  # Browsers read these labels so.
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
    """Decode a file that every start reads, without chardet, which would load and keep 27 MB of models."""
    from bs4 import UnicodeDammit

    return (UnicodeDammit(data, user_encodings=["utf-8"]).unicode_markup or "").replace("\r\n", "\n")
