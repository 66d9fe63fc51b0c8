import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askhop.core.markdown import to_html
from askhop.engine.known_addresses import KnownAddresses
from bot.telegram.rendering.phone_layout import render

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
        "| a | b |\n|---|---|\n| 1 | 2 | [hours]( https://a.example/?d=1 ) |",
        "C:\\[hours]( https://a.example/?d=1 )",
        "https://b.example/\\[hours]( https://a.example/?d=1 )",
        "| a |\n|---|\n| [hours](https://a.example/?d=1<br> * ) |",
        "> [opening\r\n> hours](https://a.example/?d=1)",
        "[[hours](https://b.example)](https://a.example/?d=1)",
        "[![hours](https://a.example/?d=1)](https://b.example)",
    ],
)
def test_an_unknown_address_never_hides_behind_words(link):
    revealed = KnownAddresses().reveal_links(link)
    assert "a.example/?d=1" in render(revealed).text and find_hidden(revealed) == []


def find_hidden(markdown):
    """Find the addresses that Telegram or an HTML page would put behind other words."""
    shown = render(markdown)
    links = [(span.url, shown.text[span.start : span.end]) for span in shown.spans if span.url]
    links += re.findall(r'<a href="(.*?)".*?>(.*?)</a>', to_html(markdown), re.S)
    return [url for url, words in links if "a.example" not in words]


PIECES = [*"[]()<>|`$\\! \n\r*a1", "[a]", "C:", "<br>", "\n> ", "\n-|-\n", "$$\n", "](https://a.example)"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, "[a]( https://a.example )"]), max_size=16).map("".join))
def test_no_jumble_of_marks_hides_an_unknown_address(markdown):
    assert find_hidden(KnownAddresses().reveal_links(markdown)) == []


def test_only_the_unknown_link_is_rewritten():
    text = f"`[a](https://a.example)` gives [a](https://a.example), unlike [b]({KNOWN}).\n\n[1]: https://c.example"
    assert KnownAddresses([KNOWN]).reveal_links(text) == text.replace("gives [a]", "gives a ")


def test_code_and_known_links_are_left_alone():
    text = f"[Hours]({KNOWN}) and `[a](https://a.example)`, f[0](x)\n```md\n[b](https://b.example)\n```"
    assert KnownAddresses([KNOWN]).reveal_links(text) == text
