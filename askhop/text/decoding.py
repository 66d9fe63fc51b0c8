"""Reads text files as people really save them.

Detectors need a few hundred characters, and a note or a settings file may have one accent in all. So each likely
encoding is tried, and the reading that is least surprising as written language wins. Surprise is in rough bits.
"""

import codecs
import re
from contextlib import suppress
from unicodedata import category

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
# The encodings to try, and the handicap of each.
_LIKELY = {
    **dict.fromkeys(["utf-8", "cp1252", "gb18030"], 0),
    **dict.fromkeys(["cp1251", "cp950", "cp932"], 2),
    **dict.fromkeys(["utf-16-le", "utf-16-be", "cp949"], 5),
    **dict.fromkeys(["cp1250", "cp1254", "cp1253", "cp1255", "cp1256", "cp874", "cp866", "koi8-r", "euc-jp"], 9),
}
# East Asian standards put the characters in everyday use in one range.
_EVERYDAY = {
    "gb18030": (b"\xb0\xa1", b"\xd7\xf9"),
    "cp950": (b"\xa4\x40", b"\xc6\x7e"),
    "cp932": (b"\x82\x9f", b"\x98\x72"),
    "euc-jp": (b"\xa4\xa1", b"\xcf\xd3"),
    "cp949": (b"\xb0\xa1", b"\xc8\xfe"),
}
_FREQUENT = set(
    "éèàçêâôîäöüßñáíóúãõåøæ" "ąęłśżćčěřšžőűışğ" "оеаинтсрвлкмдпуяыі"
    "αοιετνηυσςρπκμλάέίό" "יוהלארתבמשנם" "اليمونرتبةعدسف" "านรอกเงมยลวดทสต"
    "的一是不了在人有我他这這个個们們中来來上大为為和国國地到以说說时時要就出会會可也你对對生能而子那得于於下自之年"
    "过過发發后後作里用道行所然家事成方多经經么麼去法学學如都同现現当當没沒动動面起看定天分还還进進好小部其些主本日月文名"
    "이다는의에을를하고가지한로기사서은도리자수시니합습입어요"
)  # fmt: skip
_PUNCTUATION = set("\u00a0€£¥°×±²½©®§«»¿¡‘’“”„–—…•№、。，：；！？（）「」《》ー\u3000،")
# As in browsers, these labels stand for the larger encodings that pages really use.
_WIDER = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "iso8859-1": "cp1252",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_NOT_CHARSETS = ("idna", "punycode", "utf-7", "utf-16", "utf-32", "unicode-escape", "raw-unicode-escape")
_CONTROL = re.compile(rb"[\x00-\x07\x0e-\x19\x1c-\x1f]")
_NOT_TEXT = re.compile(r"[\x00-\x06\x0e-\x19\ufffd]")
_ODD_PAIRS = r"""(?xV1)
    [\p{Ll}--\p{ASCII}]\p{Lu} | \p{Ll}[\p{Lu}--\p{ASCII}]               # a capital inside a word
    | \p{Latin}[\p{L}--\p{Latin}] | [\p{L}--\p{Latin}]\p{Latin}         # two scripts in one word
    | [\p{Latin}--\p{ASCII}]{3}                                         # nothing but accents
    | \p{L}[[\p{S}\p{No}¿¡§«»]--\p{ASCII}]\p{L}                         # a symbol inside a word
    | \d[\p{LC}--\p{ASCII}] | [\p{LC}--\p{ASCII}]\d                     # a letter where a sign belongs, as in £5
"""
_SAMPLE = 2048


def decode(data: bytes, charset: str = "") -> str:
    """The text with plain line ends. Raises UnicodeError for what is not text.

    `charset` is what the file says of itself. It counts unless the bytes prove it wrong.
    """
    encoding = _evident(data) or _declared(data, charset) or _guessed(data)
    # Ctrl-Z and zeros are what old programs pad a file with.
    text = data.decode(encoding, "replace").rstrip("\0\x1a").lstrip("\ufeff")
    head = text[:100_000]
    if "\0\0" in text or (data and not data.strip(b"\0")) or len(_NOT_TEXT.findall(head)) > 1 + len(head) / 50:
        raise UnicodeError("not text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _evident(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # UTF-16 can be valid UTF-8 too, but then it is full of control characters.
    return "utf-8" if not _CONTROL.search(data[:_SAMPLE]) and data.decode("utf-8", "ignore").encode() == data else ""


def _declared(data: bytes, charset: str) -> str:
    with suppress(LookupError, ValueError):
        name = codecs.lookup(charset).name
        if not name.startswith(_NOT_CHARSETS):
            data.decode(encoding := _WIDER.get(name, name))
            return encoding
    return ""


def _guessed(data: bytes) -> str:
    sample = data[:_SAMPLE]
    if len(data) > _SAMPLE and b"\0" not in sample:
        sample = b" ".join(word for word in data.split() if not word.isascii())[:_SAMPLE] or sample
    bits, encoding = min((_surprise(sample, name) + handicap, name) for name, handicap in _LIKELY.items())
    if len(sample) < 100 or bits < 7.5 * len(sample):
        return encoding
    # No reading is much better than noise, so this is a rarer encoding or no text at all.
    from charset_normalizer import from_bytes

    best = from_bytes(data).best()
    if best is None:
        raise UnicodeError("not text")
    return best.encoding


def _surprise(sample: bytes, encoding: str) -> float:
    import regex

    text = sample.decode(encoding, "replace")
    odd_pairs = regex.findall(_ODD_PAIRS, text, overlapped=True)
    return sum(_bits(character, encoding) * text.count(character) for character in set(text)) + 7 * len(odd_pairs)


def _bits(character: str, encoding: str) -> float:
    if character.isascii():
        return 5 if character.isprintable() or character in "\t\n\r" else 20
    if character in _PUNCTUATION:
        return 6
    if character == "\ufffd" or not character.isprintable():
        return 30
    if category(character)[0] not in "LM":
        return 12 if character < "\u0100" else 18
    if character < "\u2000" and encoding not in _EVERYDAY:
        return (4.5 if character.lower() in _FREQUENT else 7.5) + 1.5 * character.isupper()
    for standard in _EVERYDAY if encoding.startswith("utf") else _EVERYDAY.keys() & {encoding}:
        first, last = _EVERYDAY[standard]
        if first <= character.encode(standard, "ignore") <= last:
            return 7.5 if character in _FREQUENT or "ぁ" <= character <= "ヶ" else 11.5
    return 19
