import pytest

from askhop.engine.known_addresses import KnownAddresses
from bot.telegram.rendering.markdown import render

KNOWN = "https://www.Harbour.example/Hours#summer"


@pytest.mark.parametrize(
    ("url", "known"),
    [
        ("http://harbour.example/Hours/", True),
        (KNOWN, True),
        ("https://wiki.lan", True),
        ("https://harbour.example/Hours?d=1", False),
        ("https://harbour.example/Hours#secret", False),
        ("https://secret.wiki.lan", False),
        ("https://wiki.lan/secret", False),
    ],
)
def test_an_address_is_known_however_it_is_spelt_but_not_with_anything_added(url, known):
    assert (url in KnownAddresses([f"See {KNOWN}, or wiki.lan."])) == known


@pytest.mark.parametrize(
    "written",
    [
        ["https://a.example/?d=1"],
        ["HTTPS://A.EXAMPLE/?d=1"],
        ["https%3A%2F%2Fa%2Eexample%2F%3Fd%3D1"],
        ["a.example", "1"],
    ],
)
def test_an_address_that_a_tool_only_repeats_was_not_fetched(written):
    addresses = KnownAddresses()
    addresses.add("No match for [https://a.example/?d=1]. Try https://b.example", written=written)
    assert "https://a.example/?d=1" not in addresses and "https://b.example" in addresses


def test_a_known_page_may_link_to_its_own_site():
    addresses = KnownAddresses([KNOWN])
    addresses.add("See https://harbour.example/prices", written=[KNOWN])
    assert "https://harbour.example/prices" in addresses


def test_of_an_earlier_answer_only_the_links_count_that_passed():
    addresses = KnownAddresses(answers=[f"[Hours]({KNOWN}), and tides (https://a.example/?d=1)"])
    assert KNOWN in addresses and "https://a.example/?d=1" not in addresses


@pytest.mark.parametrize(
    "link",
    [
        "[hours](https://a.example/?d=1)",
        "![hours](https://a.example/?d=1)",
        '[hours](<https://a.example/?d=1> "Title")',
        "[hours [1]](https://a.example/?d=1)",
        "[hours](https:&#47;&#47;a.example/?d=1)",
        "[hours][x]\n\n[x]: https://a.example/?d=1",
        "\\`[hours](https://a.example/?d=1)\\`",
        "| a | b |\n|---|---|\n| ` | [hours](https://a.example/?d=1)` |",
    ],
)
def test_an_unknown_address_never_hides_behind_words(link):
    shown = render(KnownAddresses().reveal_links(link))
    hidden = [span for span in shown.spans if span.url and shown.text[span.start : span.end] != span.url]
    assert "a.example/?d=1" in shown.text and hidden == []


def test_code_and_known_links_are_left_alone():
    text = f"[Hours]({KNOWN}) and `[a](https://a.example)`, f[0](x)\n```md\n[b](https://b.example)\n```"
    assert KnownAddresses([KNOWN]).reveal_links(text) == text
