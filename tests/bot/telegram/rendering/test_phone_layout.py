import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from telegram import MessageEntity

from benchmarks.rendering import deliver, failures, has_valid_parts, read_rich, rich_failures
from bot.telegram.rendering.phone_layout import render
from bot.telegram.rendering.richtext import RichText, join, link, styled


def marked(text):
    return [(span.style, text.text[span.start : span.end]) for span in sorted(text.spans, key=lambda s: s.start)]


@pytest.mark.parametrize(
    "source",
    [
        "set max_size",
        "List<String> and <std::string>",
        "<div>\nhello<br>\n</div>",
        "2*3*4",
        "2 * 3 * 4",
        "2**10 + 3**5",
        "(a+b)*(c+d)*(e+f)",
        "长*宽*高",
        "__init__.py and __name__",
        "f(*args, **kwargs)",
        "*.py,*.js and src/**/lib/**/*.c",
        "COUNT(*) or COUNT(*)",
        "$5 to $10",
        "$5-$10, $HOME/$USER, $$ or $$$",
        "a || b || c",
        r"C:\Users\_x and \\server\_share",
        "as shown [1] and [1][2]\n\n[1]: https://example.com/_a_/b\n[2]: https://example.org",
        "handlers[0](event) in [1](2020)",
        "3. three\n7. seven\n7. again",
        "def f():\n    return 1",
        "**half writ",
        "[half](https://exam",
        r"$\frac{1}{",
    ],
)
def test_content_that_resembles_markup_arrives_as_written(source):
    assert render(source) == RichText(source)


@pytest.mark.parametrize(
    ("source", "text", "styles"),
    [
        ("**a** *b* _c_", "a b c", [("bold", "a"), ("italic", "b"), ("italic", "c")]),
        ("~~old~~", "old", [("strikethrough", "old")]),
        ("**重点：**内容", "重点：内容", [("bold", "重点：")]),
        ("这是**重点**内容", "这是重点内容", [("bold", "重点")]),
        ("**2*3 is x**2**", "2*3 is x**2", [("bold", "2*3 is x**2")]),
        ("# Title\ntext\n\n***", "Title\n\ntext\n\n──────────", [("bold", "Title")]),
        ("**run `ls` now**", "run ls now", [("bold", "run "), ("code", "ls"), ("bold", " now")]),
        ("> a\n>> b", "a\n\nb", [("blockquote", "a\n\nb")]),
        ("- a\n  - b\n    c\n- d", "• a\n   ◦ b\n      c\n• d", []),
        ("1. Run:\n   ```\n   ls\n   ```", "1. Run:\nls", [("pre", "ls")]),
        (r"`$\frac{1}{2}$ **a**`", r"$\frac{1}{2}$ **a**", [("code", r"$\frac{1}{2}$ **a**")]),
        ("if a:\n    b\n\n    c", "if a:\n    b\n\n    c", [("pre", "    c")]),
        ('[docs](https://example.com "Guide")', "docs (Guide)", [("text_link", "docs")]),
        ("[docs](/docs) [run](javascript:run())", "docs run", []),
        ("![a cat](https://example.com/cat.png)", "a cat", []),
        (r"\*not\* \[1\]", "*not* [1]", []),
    ],
)
def test_markup_becomes_formatting(source, text, styles):
    result = render(source)
    assert (result.text, marked(result)) == (text, styles)


@pytest.mark.parametrize("ending", ["\n```", ""], ids=["closed", "unclosed"])
def test_fenced_code_is_verbatim_and_names_its_language(ending):
    code = "  x = '**a** &amp; \\(\\frac{a}{b}\\)'\n\n\treturn x"
    result = render(f"```python\n{code}{ending}")
    assert result.text == code
    assert [(entity.type, entity.language) for entity in result.entities()] == [("pre", "python")]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"\frac{1}{2}", "1/2"),
        (r"2\frac{1}{2}", "2(1/2)"),
        (r"$2\frac{1}{2}$", "2 1/2"),
        (r"$\frac{a+b}{c}$", "(a+b)/c"),
        (r"$x^\frac12$", "x^(1/2)"),
        (r"$\frac{1}{2a}$", "1/(2a)"),
        (r"$\frac{a}{b}(c)$", "(a/b)(c)"),
        (r"$1 \div \frac{1}{2}$", "1 ÷ (1/2)"),
        (r"\(50% + 5\% = x\)", "50% + 5% = x"),
        (r"$$\boxed{42}$$", "42"),
        (r"$\unknown{a}{b}$", r"\unknown{a}{b}"),
        (r"$x_1^{n+1} + e^{i\pi} + 90^\circ$", "x₁ⁿ⁺¹ + e^(iπ) + 90°"),
        (r"$\sqrt{x+1} + \sqrt{2}\pi + \sqrt[3]{8}$", "√(x+1) + (√2)π + ³√8"),
        (r"$a\sin\theta \not= \text{max_size}$", "a sin θ =\u0338 max_size"),
        (r"\[\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}\]", "(1, 2; 3, 4)"),
        ("$$\na\n- b\n=\nc\n$$", "a - b = c"),
        ("$x$ costs $5", "x costs $5"),
    ],
)
def test_latex_becomes_unicode_with_the_same_meaning(source, text):
    assert render(source).text == text


def test_a_narrow_table_is_aligned_by_display_width():
    result = render("| City | n |\n|---|---|\n| 北京市 | 1 |\n| Rome | 22 |")
    assert marked(result) == [("pre", "City    n\n──────  ──\n北京市  1\nRome    22")]


def test_a_wide_table_becomes_a_list_with_its_breaks_and_extra_cells():
    result = render(f"| Name | Notes |\n|---|---|\n| Ann | {'x' * 50}<br>- more | extra |")
    assert result.text == f"• Name: Ann\n   Notes: {'x' * 50}\n   ◦ more\n   extra"


def test_a_table_keeps_its_links_and_the_pipes_in_its_code():
    result = render("| a | b |\n|---|---|\n| `x || y` | [z](https://example.com) |")
    assert {("code", "x || y"), ("text_link", "z")} <= set(marked(result))


@pytest.mark.parametrize("unit", ["*", "[", "$", ">", "- ", "*a ", "![", "`", r"\(", "{"])
def test_hostile_repetition_loses_no_text(unit):
    source = unit * 3000 + "end"
    messages = deliver(source)
    assert messages[-1][0].endswith("end")
    assert has_valid_parts(source, messages)


def test_deep_emphasis_and_deep_formulas_lose_no_text():
    assert render("*a " * 1500 + "b" + " c*" * 1500).text == "a " * 1500 + "b" + " c" * 1500
    assert "x" in render("$" + "{" * 900 + "x" + "}" * 900 + "$").text


@pytest.mark.parametrize(
    "url", ["/docs", "tg://user?id=1", "https://", "http://host", "https://a b.com", "https://a.com:99999"]
)
def test_an_address_that_telegram_might_refuse_gives_only_the_text(url):
    assert link("text", url) == RichText("text")


def test_strings_join_as_plain_text_and_offsets_count_utf16_units():
    result = "😀" + join(" ", ["*a*", "", styled("😀", "bold")])
    assert result.text == "😀*a* 😀"
    assert result.entities() == [MessageEntity("bold", 6, 2)]


@pytest.mark.parametrize(
    ("source", "text", "failure"),
    [
        ("2*3*4", "234", "every word"),
        ("重点内容", "重点", "every word"),
        ("$x + y$", "x +", "every word"),
        ("[a](https://example.com)", "a", "every word"),
        ("```\na\n```", "a", "code verbatim"),
        ("**a**", "**a**", "no raw markup"),
        ("a", "a " * 2049, "valid parts"),
    ],
    ids=lambda value: value[:20],
)
def test_the_benchmark_notices_a_bad_delivery(source, text, failure):
    assert failures(source, [(text, [])]) == [failure]


words = st.sampled_from(["plain", "max_size", "List<String>", "2*3*4", "__init__.py", "$5", "重点", "a😀b", "[1]"])
phrases = st.lists(words, min_size=1, max_size=4).map(lambda chosen: f"so {' '.join(chosen)} on")
inlines = st.builds(
    str.format,
    st.sampled_from(["{}", "**{}**", "*{}*", "~~{}~~", "`{}`", "[{}](https://example.com)", r"{} \(x^2\)"]),
    phrases,
)
blocks = st.builds(
    str.format,
    st.sampled_from(["{} {}", "## {} {}", "- {}\n  - {}", "> {}\n> > {}", "```py\n  {}\n{}\n```", "a|b\n-|-\n{}|{}"]),
    inlines,
    inlines,
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(blocks, min_size=1, max_size=5), st.sampled_from([1, 25]))
def test_generated_answers_arrive_whole(chosen, repeats):
    source = "\n\nThen:\n\n".join(chosen * repeats)
    assert failures(source, deliver(source)) == rich_failures(source) == []


fragments = st.sampled_from(
    [
        *"*_`$[]()<>|#\\{}^\n \0\ud800😀a1",
        "**",
        "~~",
        "```",
        "\n- ",
        "\n> ",
        "\n-|-\n",
        r"\frac",
        "](http://a.bc)",
    ]
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(fragments, max_size=40).map("".join))
def test_any_jumble_of_marks_gives_valid_messages(source):
    assert has_valid_parts(source, deliver(source))
    assert read_rich(f"a|b\n-|-\n{source}|$x^2$\n\n{source}")
