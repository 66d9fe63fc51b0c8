import pytest

from askhop.core.markdown import find_links, find_prose, to_html, to_plain_text


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**a** `<b>` 2*3*4\nnext", "<strong>a</strong> <code>&lt;b&gt;</code> 2*3*4<br />\nnext"),
        ("<script>run()</script>", "&lt;script&gt;run()&lt;/script&gt;"),
        ('[a](https://a.example "T\\"")', '<a href="https://a.example" title="T&quot;">a</a>'),
        ("![a cat](https://a.example/cat.png)", '<a href="https://a.example/cat.png">a cat</a>'),
        ("[run](javascript:run()) <std::string>", "run (javascript:run()) &lt;std::string&gt;"),
        ("$$\na\n- b\n$$", "a - b"),
    ],
)
def test_html_keeps_the_text_and_links_only_web_addresses(markdown, html):
    assert to_html(markdown) == f"<p>{html}</p>\n"


def test_an_html_table_keeps_its_alignment_its_line_breaks_and_its_surplus_cells():
    html = to_html("| a | b |\n|---|--:|\n| 1<br>2 | 3 | extra |")
    assert '<td>1<br />\n2</td>\n<td class="right">3</td>\n<td>extra</td>' in html


def test_links_are_found_where_they_stand_and_not_in_code():
    link = "[a](https://a.example)"
    text = f"```\n{link}\n```\r\n`{link}` <https://b.example> [c](/c) {link}"
    assert [(found.url, found.start) for found in find_links(text)] == [("https://a.example", text.rindex(link))]


def test_prose_is_found_with_its_offsets_and_without_code_or_formulas():
    text = "Title\r\n===\r\n> 1. One\r\n>    two\n\n    code\n\n$$\nx = 1\n$$ holds\n\n$$y$$\n\na|b\n-|-\n1|2"
    lines = find_prose(text)
    assert [line.text for line in lines] == ["Title", "One", "two", "holds", "1|2"]
    assert all(text.startswith(line.text, line.start) for line in lines)
    assert lines[0].is_heading and (lines[-1].columns, lines[-1].cells) == (("a", "b"), ("1", "2"))


def test_plain_text_loses_markup_but_keeps_names_and_formulas():
    assert to_plain_text(r"**[a](https://a.example)** in `__init__`: $\pi$") == r"a in __init__: $\pi$"


def test_a_fence_closes_although_a_citation_follows_it():
    assert to_html("```\nls\n``` [1]\n\nIt lists.") == "<pre><code>ls\n</code></pre>\n<p>[1]</p>\n<p>It lists.</p>\n"
    assert to_html("````\n``` [1]\n````") == "<pre><code>``` [1]\n</code></pre>\n"
