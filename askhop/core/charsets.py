"""This module decodes bytes whose encoding is unknown or may be mislabelled."""

import re

_TERMINAL_CODE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B(?=\x1b\[))")
"""This matches the colour codes in a terminal's output, for which a log would be taken for binary data."""
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
"""These start UTF-16 and UTF-32, in which the bytes of a colour code can be parts of letters."""


def decode_text(data: bytes, declared: str = "", country: str = "") -> tuple[str, str]:
    """Return the text with plain line ends, and its encoding as chardet names it, or raise UnicodeError.

    `declared` is the charset that a server or an email gave. Labels are often stale, so Unicode stays a candidate.
    With no label, Firefox's detector nominates the older encoding, since chardet takes capitals for another script.
    It favours the encodings of `country`, which is the sender's two-letter code. UTF-16 needs its mark or a label,
    since almost any bytes with a NUL among them can be read as UTF-16.
    """
    import chardetng_py  # type: ignore[import-untyped]
    from chardet import detect
    from chardet.registry import lookup_encoding

    named: str | None = lookup_encoding(declared)
    if not data.startswith(_WIDE_MARKS) and not (named or "").startswith(("utf-16", "utf-32")):
        data = _TERMINAL_CODE.sub(b"", data)
    if named in ("ascii", "iso8859-1"):
        named = "cp1252"  # Browsers read these labels so.
    older = [named] if named else [chardetng_py.detect(data, tld=country.lower().encode() or None), "cp1252"]
    found = detect(
        data,
        include_encodings=[*older, "utf-8", "utf-8-sig", "utf-16", "utf-32"],
        no_match_encoding=older[0],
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
