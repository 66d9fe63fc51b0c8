import json
from base64 import b64encode
from datetime import timedelta, timezone
from hashlib import sha256
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from askhop.core.markdown import find_links
from askhop.core.records import Source, Step
from askhop.core.translator import Translator
from bot.export.contents import ExportContents, Lazy
from bot.export.writing import render_export
from memory.conversations import Conversation
from memory.turn_records import Origin
from memory.turns import Turn

SCRIPT = "<script>alert(1)</script>"
SOURCE = Source("Skerry Light", "https://example.org/a_(b)")
STEP = Step("follow_up", "Who built it?", "Maren Holt", (SOURCE,), "It was built by Maren Holt.")
VIEWER = MarkdownIt("commonmark", {"html": True}).enable(["table", "strikethrough"])


def turn(steps=(STEP,), sources=(SOURCE,), **changes):
    values = {"question": "Who?", "answer": "**Maren Holt** [1]", "status": "answered", "seconds": 2} | changes
    asked = {
        "memory_owner": "user:1",
        "chat_key": "1",
        "asker": "1",
        "strategy": "selfask",
        "day": "1970-01-01",
        "asked_at": 0,
    }
    return Turn(conversation_id=7, origin=Origin(chat=1), steps=steps, sources=sources, **asked, **values)


def exported(form, *turns, title="Lighthouses", facts=(), notes=(), documents=()):
    entry = Conversation(7, "user:1", "1", True, "thread", title, "", 0, 0, 60), turns
    zone = timezone(timedelta(hours=2))
    entries, files = Lazy(1, lambda: [entry]), Lazy(len(documents), lambda: documents)
    contents = ExportContents(entries, facts, notes, documents=files)
    return "".join(render_export(contents, form, {"selfask": "Self-ask"}, Translator(), zone))


def viewed(form, *turns, **more):
    text = exported(form, *turns, **more)
    return html.document_fromstring(VIEWER.render(text) if form == "md" else text)


both_forms = pytest.mark.parametrize("form", ["md", "html"])


@both_forms
def test_a_reader_sees_the_whole_exchange_and_what_is_remembered(form):
    page = viewed(form, turn(speaker="Ann"), facts=["Lives in Lyon"], notes=["Check units"], documents=[("a.md", "Hi")])
    text = " ".join(page.text_content().split())
    for part in (
        *("Lighthouses", "Ann", "1 Jan 1970, 02:00", "Who?", "Follow up: Who built it?", STEP.quote, "Maren Holt [1]"),
        *("Skerry Light (example.org)", "Self-ask · 1 step · 2.0 s", "Lives in Lyon", "Check units", "a.md", "Hi"),
    ):
        assert part in text


@both_forms
def test_turns_without_an_answer_say_why_and_keep_their_steps(form):
    turns = [turn(sources=(), answer="", status=status) for status in ("stopped", "pending")]
    text = viewed(form, *turns, turn(answer="", status="failed", error="No credit.")).text_content()
    assert all(part in text for part in ("Stopped.", "Not answered yet.", "Failed. No credit."))
    assert text.count("Skerry Light") == 3


@both_forms
def test_a_script_stays_text_wherever_it_is(form):
    source = Source(SCRIPT, 'https://example.org/"><script>')
    step = Step(SCRIPT, SCRIPT, SCRIPT, (source,), SCRIPT)
    texts = dict.fromkeys(["question", "answer", "speaker", "quoted", "error"], SCRIPT)
    more = {"title": SCRIPT, "facts": [SCRIPT], "notes": [SCRIPT], "documents": [(SCRIPT, f"```\n{SCRIPT}")]}
    page = viewed(form, turn([step], [source], status="failed", **texts), **more)
    assert page.xpath("//script") == []
    assert page.body.text_content().count(SCRIPT) == 15


@both_forms
def test_nothing_is_fetched_and_only_web_addresses_are_links(form):
    answer = "![a](https://example.org/a.png) <img src=x> [b](javascript:alert(1)) [c](file:///c) [d](//example.org)"
    page = viewed(form, turn([], [Source("Bad", "javascript:alert(1)"), Source("a.pdf, page 2")], answer=answer))
    assert page.xpath("//@src | //@href") == ["https://example.org/a.png"]


@both_forms
@pytest.mark.parametrize("answer", ["```python\nx = 1", "~~~~\n~~~", "- a\n  ```\n  b", "<!-- a", "[1]: https://a.org"])
def test_an_answer_cannot_reach_into_the_next_turn(form, answer):
    page = viewed(form, turn([], [], answer=answer), turn([], []))
    assert page.xpath("//strong[.='Maren Holt']")[0].tail == " [1]"


@pytest.mark.parametrize(
    "answer",
    [
        "x[a](<https://evil.test/s>)",
        "$x=[a](https://evil.test/s)$",
        "[1](<https://evil.test/s>)",
        "`a\nb` x[a](<https://evil.test/s>) <img src=https://evil.test/s> `",
        "| a | b |\n|-|-|\n| `c | <img src=https://evil.test/s> ` |",
    ],
)
def test_a_viewer_gets_no_link_that_our_parser_did_not_see(answer):
    page = viewed("md", turn([], [], answer=f"[Good](https://example.org/a_(b)) and\n\n{answer}"))
    assert page.xpath("//@src | //a[. != @href]/@href") == ["https://example.org/a_%28b%29"]
    assert "https://evil.test/s" in page.text_content()


@given(st.lists(st.sampled_from([*"x$`\\|[]()<>! \n", "[a](", "<https://e.test>", "https://e.test", "<img src=a>"])))
def test_every_link_behind_words_in_markdown_is_one_that_the_guard_saw(pieces):
    answer = "".join(pieces)
    page = viewed("md", turn([], [], answer=answer))
    hidden = [link for link in page.xpath("//a") if unquote(link.get("href")) != link.text_content()]
    assert {unquote(link.get("href")) for link in hidden} <= {unquote(link.url) for link in find_links(answer)}
    assert page.xpath("//img") == []


@both_forms
def test_code_in_an_answer_is_kept_as_written(form):
    page = viewed(form, turn(answer="`<b>` and\n```\n<i>![a](b)\n```"))
    assert page.xpath("//code/text()") == ["<b>", "<i>![a](b)\n"]


def test_code_in_a_step_stays_code_in_markdown():
    step = Step("python", "```python\nfor x in [1]:\n    print(x * 2)\n```", "```\n<b>2\n```\nMade *a.csv")
    page = viewed("md", turn([step], []))
    assert page.xpath("//pre/code/text()") == ["for x in [1]:\n    print(x * 2)\n", "<b>2\n"]
    assert "Made *a.csv" in page.text_content()


@given(st.lists(st.sampled_from([*"\\`*_[]()<>#|~&;!-+=.: \n\ta1", "```", "&amp;", "    "])).map("".join))
def test_a_question_in_markdown_shows_as_it_was_typed(question):
    body = viewed("md", turn([], [], question=f"{question}?", answer="")).body
    asked = body[3:-2]
    assert " ".join(block.text_content() for block in asked).split() == f"{question}?".split()
    assert {element.tag for block in asked for element in block.iter()} <= {"p", "br", "pre", "code"}


def test_the_page_folds_steps_and_allows_only_its_own_style():
    page = viewed("html", turn(answer="2*3*4 is \\(x^2\\)\n\n| a |\n|--:|\n| 1 |"))
    digest = b64encode(sha256(page.findtext(".//style").encode()).digest()).decode()
    [policy] = page.xpath("//meta[@http-equiv='Content-Security-Policy']/@content")
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert (page.xpath("//@style"), page.xpath("//td/@class")) == ([], ["right"])
    assert STEP.text in page.xpath("//details[not(@open)]")[0].text_content()
    assert "2*3*4 is x²" in page.text_content()


def test_json_has_its_documented_shape():
    sources = [{"title": SOURCE.title, "url": SOURCE.url}]
    step = {"kind": "follow_up", "text": STEP.text, "result": STEP.result, "quote": STEP.quote, "status": "done"}
    expected_turn = {
        "asked_at": "1970-01-01T02:00:00+02:00",
        "speaker": "",
        "question": "Who?",
        "quoted": "",
        "strategy": "selfask",
        "status": "answered",
        "superseded": False,
        "answer": "**Maren Holt** [1]",
        "error": "",
        "notices": [],
        "steps": [step | {"sources": sources}],
        "sources": sources,
        "claims": [],
        "calls": 0,
        "input_tokens": 0,
        "output_tokens": 0,
        "seconds": 2,
    }
    times = {"started_at": "1970-01-01T02:00:00+02:00", "updated_at": "1970-01-01T02:01:00+02:00"}
    assert json.loads(exported("json", turn(), facts=["住在北京"], documents=[("a.md", "Hi")])) == {
        "format": 1,
        "conversations": [{"id": 7, "title": "Lighthouses", **times, "summary": "", "turns": [expected_turn]}],
        "facts": ["住在北京"],
        "notes": [],
        "documents": [{"name": "a.md", "text": "Hi"}],
        "files": [],
    }
