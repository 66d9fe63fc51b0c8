import pytest

from askhop.core.strings import find_urls


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("See https://a.example/x, then HTTP://b.example.", ["https://a.example/x", "HTTP://b.example"]),
        ("(https://a.example/Ebro_(river)).", ["https://a.example/Ebro_(river)"]),
        ("[https://a.example](https://b.example/?q=1)", ["https://a.example", "https://b.example/?q=1"]),
        ("**https://a.example/x**", ["https://a.example/x"]),
        ("看看https://a.example/河流，好吗", ["https://a.example/河流"]),
        ("a.example, or me@b.example", []),
    ],
)
def test_an_address_is_found_without_the_punctuation_around_it(text, urls):
    assert find_urls(text) == urls


def test_bare_hosts_count_when_asked_for():
    text = "Try a.example/x. 或者wiki.lan:8080, not me@b.example"
    assert find_urls(text, bare=True) == ["a.example/x", "wiki.lan:8080"]
