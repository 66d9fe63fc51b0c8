import pytest

from bot.telegram.rendering.phone_layout import render
from bot.telegram.rendering.richtext import RichText, Span, join, link, styled
from bot.telegram.rendering.splitting import split


def texts(text):
    return [part.text for part in split(RichText(text))]


@pytest.mark.parametrize("blank", ["", " \n\t", "\u200b"])
def test_blank_text_gives_no_parts(blank):
    assert texts(blank) == []


def test_text_is_cut_only_beyond_the_limit():
    assert texts("x" * 4096) == ["x" * 4096]
    assert texts("x" * 5000) == ["x" * 4096, "x" * 904]


@pytest.mark.parametrize(
    ("unit", "gap"),
    [
        ("One line.\nAnd another.", "\n\n"),
        ("One. Two", "\n"),
        ("A short one.", " "),
        ("一句话。", ""),
        ("words", " "),
    ],
)
def test_long_text_is_cut_at_the_largest_natural_break(unit, gap):
    text = gap.join([unit] * (9000 // len(unit + gap)))
    parts = texts(text)
    assert len(parts) == 3
    assert gap.join(parts) == text
    assert all(part.endswith(unit) and len(part) <= 4096 for part in parts)


@pytest.mark.parametrize("grapheme", ["😀", "👨‍👩‍👧", "🇯🇵", "e\u0301\u0323"])
def test_a_grapheme_is_never_cut(grapheme):
    parts = texts(grapheme * 5000)
    assert "".join(parts) == grapheme * 5000
    assert all(not part.replace(grapheme, "") and len(part.encode("utf-16-le")) <= 8192 for part in parts)


def test_a_grapheme_longer_than_a_message_still_arrives():
    text = "e" + "\u0301" * 5000
    assert "".join(texts(text)) == text


def test_code_across_the_limit_keeps_its_indentation_and_language():
    code = "\n".join(f"    value_{number} = {number}" for number in range(500))
    parts = split(render(f"```python\n{code}\n```"))
    assert len(parts) == 3
    assert "\n".join(part.text for part in parts) == code
    assert all(part.spans == (Span("pre", 0, len(part.text), language="python"),) for part in parts)


def test_three_hundred_bold_words_all_stay_bold():
    parts = split(render(" ".join(f"**w{number}**" for number in range(300))))
    assert [len(part.entities()) for part in parts] == [100, 100, 100]
    assert [p.text[s.start : s.end] for p in parts for s in p.spans] == [f"w{n}" for n in range(300)]


def test_a_quote_carried_across_a_cut_counts_as_an_entity():
    parts = split(styled(join(" ", [styled("word", "bold")] * 200), "expandable_blockquote"))
    assert [len(part.spans) for part in parts] == [100, 100, 3]
    assert all(part.entities()[0].type == "expandable_blockquote" for part in parts)


def test_long_addresses_count_towards_the_byte_limit():
    parts = split(join(" ", [link("a", "https://example.com/" + "x" * 1000)] * 90))
    assert sum(len(part.spans) for part in parts) == 90
    assert all(len(part.text) + sum(len(span.url) for span in part.spans) <= 32_768 for part in parts)


def test_lone_surrogates_and_nuls_are_replaced():
    assert texts("a\ud83db\0c") == ["a\ufffdb\ufffdc"]
    assert render("[a\ud83d](https://example.com/\ud83d)").text == "a\ufffd"
