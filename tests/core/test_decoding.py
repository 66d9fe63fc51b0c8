import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askhop.text.decoding import decode

SAMPLES = [
    ("Café à 5 €", "cp1252"),
    ("Größe: 20 m²", "cp1252"),
    ("don’t — “ever”", "cp1252"),
    ("¿Qué año?", "cp1252"),
    ("Così è la città", "cp1252"),
    ("£5", "cp1252"),
    ("10×15", "cp1252"),
    ("Price (£)", "cp1252"),
    ("Привет", "cp1251"),
    ("Я живу в Москве", "cp1251"),
    ("我住在北京", "gbk"),
    ("你好", "gbk"),
    ("我住在台北", "big5"),
    ("東京に住んでいます", "shift_jis"),
    ("서울에 살고 있습니다", "cp949"),
    ("Zażółć gęślą jaźń", "cp1250"),
    ("Καλημέρα σε όλους τους φίλους", "cp1253"),
]


@pytest.mark.parametrize(("text", "encoding"), SAMPLES)
def test_a_short_text_is_read_alone_repeated_and_after_much_english(text, encoding):
    for whole in (text, f"{text}\n" * 300, "# a plain comment\n" * 500 + f'name = "{text}"'):
        assert decode(whole.encode(encoding)) == whole


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["plain", "Café à 5 €", "Привет", "我住在北京", "Well done 👍"])
def test_unicode_is_read_with_or_without_a_mark(text, encoding):
    assert decode(text.encode(encoding)) == text


@given(st.text(st.characters(exclude_categories=["C"], exclude_characters="\ufffd")))
def test_utf8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()) == text


def test_one_damaged_byte_does_not_spoil_the_rest():
    assert decode("Привет, как дела? Да".encode()[:-1]) == "Привет, как дела? Д\ufffd"


def test_line_ends_are_made_plain_and_padding_is_dropped():
    assert decode(b"one\r\ntwo\rthree\n\x1a") == "one\ntwo\nthree\n"


def test_a_declared_charset_counts_unless_the_bytes_prove_it_wrong():
    assert decode("œuvre à 5 €".encode("iso8859-15"), "ISO-8859-15") == "œuvre à 5 €"
    assert decode("Café".encode(), "iso-8859-1") == "Café"
    for label in ("utf-8", "utf-16", "hex", "no-such-thing"):
        assert decode("Café".encode("cp1252"), label) == "Café"


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01",
        bytes(100),
        bytes(range(256)),
        *(random.Random(size).randbytes(size) for size in (200, 5000)),
    ],
    ids=len,
)
def test_binary_data_is_not_text(data):
    with pytest.raises(UnicodeError):
        decode(data)
