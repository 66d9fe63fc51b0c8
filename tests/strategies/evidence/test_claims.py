import asyncio
import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askhop.core.records import Answer, Claim, Observation
from askhop.core.translator import Translator
from askhop.features.claims import fact_check
from askhop.features.claims.counting import count_claims
from strategies.evidence.claims import check_claims, locate_claims, mark_claims
from strategies.evidence.judge import build_request
from strategies.evidence.quotes import confirm_quote, find_best_quote
from strategies.evidence.statements import split_statements
from tests.strategies.scripted import CAPABLE, ScriptedContext, passage, showing

DESIGNED, OPENED = "The Tolle Bridge was designed by Ines Varga.", "It was opened by Omar Lind in 1931."
SPAN = "The bridge has a span of 412 metres and is not open to lorries."
BRIDGE = passage("Tolle Bridge", f"{DESIGNED} {OPENED} {SPAN}")
TOWN = passage("Tolle", "Tolle has 18,250 residents. Its port has 1,750 workers.")


def rulings(*entries):
    return json.dumps({"claims": [{"id": n, "verdict": v, "quotes": q} for n, (v, *q) in enumerate(entries, 1)]})


async def check(text, *replies, passages=(BRIDGE, TOWN), question="", output=""):
    ctx = ScriptedContext(*replies, profile=CAPABLE, check="model" if replies else "rules")
    ctx.ledger.record(passages)
    if output:
        ctx.ledger.record_output("python: print(x)", output)
    sources = tuple(dict.fromkeys(passage.source for passage in passages))
    return await check_claims(question, Answer(text, sources), ctx), ctx


def test_sentences_and_rows_are_statements_but_code_headings_and_questions_are_not():
    text = (
        "## Bridges\n\n- **Tolle** is old. [1] It is [long](https://a.org/x) (est. 412 m) [2].\n\n```\nx = 1. y\n```\n"
        "Two of them:\n\n| Name | Span |\n|---|--:|\n| Tolle | 412 m [1] |\n\nShall I go on?\n[1] Tolle https://a.org"
    )
    assert [(s.text, s.cites, s.heading, text[s.end - 4 : s.end]) for s in split_statements(text)] == [
        ("Tolle is old.", (1,), "Bridges", " [1]"),
        ("It is long (est. 412 m).", (2,), "Bridges", "[2]."),
        ("Two of them:", (), "Bridges", "hem:"),
        ("Name: Tolle; Span: 412 m", (1,), "Two of them:", " [1]"),
    ]


@pytest.mark.parametrize("answer", ["### 1. Spans", "**2. Towers**", "\\[\nx = 1\n\\]", "- ```\n  x = 1\n  ```"])
def test_numbered_headings_formulas_and_nested_code_state_nothing(answer):
    assert split_statements(answer) == []


@pytest.mark.parametrize(
    "lead_in", ["The total is 412 euros:", "Varga built both:", "**It costs 412 euros:**", "**It costs 412 euros**"]
)
def test_a_lead_in_is_checked_and_also_heads_what_follows(lead_in):
    plain = lead_in.strip("*")
    assert [(s.text, s.heading) for s in split_statements(f"{lead_in}\n\n- Tolle")] == [(plain, ""), ("Tolle", plain)]


@pytest.mark.parametrize("label", ["**Spans:**", "Step 7:", "**Day 12**:", "**Step 7: Add them**"])
async def test_the_rules_mark_a_lead_ins_figure_but_not_a_labels_number(label):
    claims, _ = await check(f"{label}\n\nThe total is 421 euros:\n\n- Bus", passages=(), output="412")
    assert [(claim.text, claim.detail) for claim in claims] == [("The total is 421 euros:", "421")]


@pytest.mark.parametrize(
    "sentences",
    [
        ['Her book "Why? A History" came out in 1931.', "It sold well."],
        ["The film “Who Is It?” (1988) won.", "He asked “Why?”", "She said “Stop.”", "It ended."],
        ["Das Buch „Warum? Darum“ erschien 1931.", "Le livre « Pourquoi ? » date de 1931."],
        ["Lind's book 'Why? A History' sold.", "So did *Who? Me*.", "In 1931 she wrote *Why?*"],
        ["他的书《为什么？》出版于1931年。", "它很有名。"],
        ['Use a 5" nail.', 'Then use a 6" screw.'],
    ],
)
def test_a_quoted_question_mark_neither_cuts_nor_drops_a_statement(sentences):
    found = split_statements(" ".join([*sentences, "Shall I go on?"]))
    assert [statement.text for statement in found] == [sentence.replace("*", "") for sentence in sentences]


@pytest.mark.parametrize("question", ["*Want me to book it?*", "**Shall I book a table for 2?**"])
def test_an_emphasised_question_is_no_statement(question):
    assert [one.text for one in split_statements(f"It opens at 9.\n\n{question}")] == ["It opens at 9."]


def test_a_row_that_ends_in_a_question_mark_is_a_statement():
    assert len(split_statements("| Year | Song |\n|---|---|\n| 1931 | Why? |")) == 1


@pytest.mark.parametrize("answer", ["1750", "1.75 thousand", "一千七百五十"])
def test_the_best_quote_is_found_by_a_numbers_value(answer):
    assert find_best_quote("", answer, [BRIDGE, TOWN]).text == "Its port has 1,750 workers."


@pytest.mark.parametrize("first", ["**It is red [1].**", "*It is red.* [1]", "**It is red. [1]**"])
def test_a_sentence_may_end_inside_emphasis(first):
    statements = split_statements(f"{first} It is old.")
    assert [(s.text, s.cites) for s in statements] == [("It is red.", (1,)), ("It is old.", ())]
    assert statements[0].end == len(first)


async def test_one_call_judges_an_answer_and_only_failed_claims_are_marked():
    text = "Varga designed it [1]. It opened in 1913 [1]. It is red [1]. It has two towers. Go and see it."
    reply = rulings(
        ("supported", "designed by ines varga"), ("contradicted", OPENED), ("unsupported",), ("unsupported",), ("none",)
    )
    claims, ctx = await check(text, reply)
    assert [(claim.verdict, claim.quote) for claim in claims] == [
        ("supported", DESIGNED),
        ("contradicted", OPENED),
        ("unsupported", ""),
        ("unsupported", ""),
    ]
    assert "2. It opened in 1913. [1]" in ctx.prompts[0]
    marked = mark_claims(text, claims)
    assert marked == text.replace("1913 [1].", "1913 [1]. ⚠").replace("red [1].", "red [1]. ⚠").replace(
        "towers.", "towers. ⚠"
    )
    assert mark_claims(marked, claims) == marked


@pytest.mark.parametrize("quotes", [[], ["Mia Roth paid for it."], ["…"]])
async def test_a_judge_cannot_confirm_a_claim_without_a_real_quote(quotes):
    page = passage("Tolle Bridge", "The owner denied that Mia Roth ever paid for it.")
    (claim,), _ = await check("Mia Roth paid for it [1].", rulings(("supported", *quotes)), passages=[page])
    assert claim.verdict == "unsupported"


@pytest.mark.parametrize("reply", ["", "Sure!", '{"claims": 3}', '{"claims": [1, {"id": [], "verdict": {}}]}'])
async def test_nonsense_is_asked_about_once_more_and_then_left_unchecked(reply):
    text = "It opened in 1931 [1]. It has 9 towers [1]."
    claims, _ = await check(text, reply, reply)
    assert [(claim.verdict, claim.by_rules) for claim in claims] == [("unchecked", False)] * 2
    claims, _ = await check(text, reply, rulings(("supported", OPENED), ("unsupported",)))
    assert [claim.verdict for claim in claims] == ["supported", "unsupported"]


async def test_a_real_quote_confirms_a_claim_with_which_it_shares_no_word():
    [claim], _ = await check("That makes about €425.", rulings(("supported", "426.5")), passages=(), output="426.5")
    assert (claim.verdict, claim.quote) == ("supported", "426.5")


async def test_background_raises_no_doubt_and_a_failure_names_its_detail():
    entries = [("common", [], ""), ("supported", [DESIGNED], ""), ("contradicted", [OPENED], "It was 1931.")]
    judged = [{"id": n, "verdict": v, "quotes": q, "detail": d} for n, (v, q, d) in enumerate(entries, 1)]
    text = "Bridges cross rivers. Varga designed it [1]. It opened in 1913."
    claims, _ = await check(text, json.dumps({"claims": judged}))
    assert count_claims(claims[:1], Translator("en")) == ""
    assert count_claims(claims, Translator("en")) == "1 of 2 claims confirmed"
    assert (mark_claims(text, claims), claims[2].detail) == (f"{text} ⚠", "It was 1931.")


SHAPES = ["{} [1].", "{}.", "**{}.**", "\n- {} [2]\n", "\n\n| A | B |\n|--|--|\n| {} | 4 |\n\n", "{}。", "\n> {}!\n"]
JUDGEMENTS = [
    ("supported", OPENED),
    ("supported",),
    ("contradicted", OPENED),
    ("unsupported",),
    ("common",),
    ("none",),
    ("?",),
]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from(SHAPES), st.sampled_from(["It is red", "A", "桥很长", "It has 9"])), min_size=1),
    st.lists(st.sampled_from(JUDGEMENTS), min_size=20, max_size=20),
    st.booleans(),
)
def test_every_doubt_that_the_footer_counts_has_its_mark(sentences, judgements, by_rules):
    text = " ".join(shape.format(words) for shape, words in sentences[:15])
    claims, _ = asyncio.run(check(text, *[rulings(*judgements)] * (0 if by_rules else 2)))
    footer = count_claims(claims, Translator("en"))
    confirmed, counted = map(int, re.search(r"(\d+) of (\d+)|$", footer).groups(0))
    doubts = counted - confirmed + int(re.search(r"word match marked (\d+)|$", footer)[1] or 0)
    assert doubts == mark_claims(text, claims).count("⚠")


async def test_a_long_text_is_judged_in_batches_against_the_best_passages_of_a_long_source():
    pages = [
        passage("Log", f"Ship{'abcdefghij'[n % 10]} logged {n + 1000} knots. {'Calm sea. ' * 60}") for n in range(300)
    ]
    text = " ".join(f"One logged {n + 1000} knots [1]." for n in range(0, 300, 10))

    def judge(prompt):
        numbers = [line.split()[3] for line in prompt.partition("Claims:\n")[2].splitlines()]
        return rulings(*(("supported", f"logged {number} knots") for number in numbers))

    claims, ctx = await check(text, judge, judge, passages=pages)
    assert [(claim.verdict, claim.by_rules) for claim in claims] == [("supported", False)] * 30
    assert max(map(len, ctx.prompts)) < 60_000


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("open to lorries", SPAN),
        ("“The Tolle  Bridge” was designed … Omar Lind", f"{DESIGNED} … {OPENED}"),
        ("a span of 41", None),
        ("a span of 4.12 metres", None),
        ("is open to lorries", None),
    ],
)
def test_a_quote_is_confirmed_as_the_whole_sentence_of_the_source(quote, found):
    assert confirm_quote(quote, [TOWN, BRIDGE]) == (found and replace(BRIDGE, text=found))


@pytest.mark.parametrize(("pages", "verdict"), [(100, "unsupported"), (400, "unchecked")])
async def test_a_claim_is_not_marked_for_what_the_judge_could_not_read_of_a_foreign_source(pages, verdict):
    log = [passage("Log", f"Day {n}. {'Calm sea. ' * 60}") for n in range(pages)]
    [claim], _ = await check("船长看见了鲸鱼[1]。", rulings(("unsupported",)), passages=log)
    assert claim.verdict == verdict


def test_claims_are_found_again_after_renumbering():
    claims = [Claim("It is red.", "unsupported", end=14), Claim("Elsewhere.", "contradicted", end=3)]
    assert [claim.end for claim in locate_claims("Well. It is **red** (https://a.org) [12].", claims)] == [41, 0]


@pytest.mark.parametrize(
    ("source", "claim", "verdict"),
    [
        (BRIDGE.text, "Ines Varga designed the bridge, which spans 412 metres", "unchecked"),
        (BRIDGE.text, "The bridge was not designed by Ines Varga", "unchecked"),
        (BRIDGE.text, "The bridge was designed by Mia Roth", "unsupported"),
        (BRIDGE.text, "It “is not open to lorries”", "unchecked"),
        (BRIDGE.text, "It is “the pride of the valley”", "unsupported"),
        ("The ratio is 10.4286.", "The ratio is 10.43", "unchecked"),
        (TOWN.text, "Its 18,250 residents and 1,750 workers total 21,000", "unsupported"),
        (BRIDGE.text, "According to Example, it opened in 1931", "unchecked"),
        (TOWN.text, "Tolle has about 18,000 residents", "unchecked"),
        (TOWN.text, "Tolle has 18,000 residents", "unsupported"),
        ("The mine is in Niger.", "The mine is in Nigeria", "unsupported"),
        ("پل خاجو ۲۴ دهانه دارد.", "پل خاجو ۹۹ دهانه دارد", "unsupported"),
        ("پل خاجو ۲۴ دهانه دارد.", "پل خاجو 24 دهانه دارد", "unchecked"),
        ("青葉橋はイネス・ヴァルガが設計した。", "青葉橋はジョン・スミスが設計した", "unsupported"),
        ("青葉橋はイネス・ヴァルガが設計した。", "設計したのはイネス・ヴァルガです", "unchecked"),
        ("Место рождения: Самара.", "Он родился в Самаре", "unchecked"),
        ("Место рождения: Самара.", "Он родился в Саратове", "unsupported"),
        ("Der Berg ist 1.250 Meter hoch.", "Er hat eine Höhe von 1.250 Metern", "unchecked"),
        ("Der Berg ist 1.250 Meter hoch.", "The mountain is 1,250 metres high", "unchecked"),
        ("Der Berg ist 1.250 Meter hoch.", "Er hat eine Höhe von 1.520 Metern", "unsupported"),
        ("这座桥有二十四个桥洞。", "这座桥有24个桥洞", "unchecked"),
        ("这座桥有二十四个桥洞。", "这座桥有九十九个桥洞", "unsupported"),
        ("这座桥有24个桥洞。", "这座桥有二十四个桥洞", "unchecked"),
        (BRIDGE.text, "这座桥于1931年开通", "unchecked"),
        (BRIDGE.text, "这座桥禁止卡车通行", "unchecked"),
    ],
)
async def test_the_rules_mark_what_a_source_lacks_and_confirm_nothing(source, claim, verdict):
    (found,), _ = await check(f"{claim} [1].", passages=[passage("Page", source)])
    assert found.verdict == verdict


async def test_the_rules_name_what_is_lacking_and_leave_advice_alone():
    [claim], _ = await check("Mia Roth opened it in 1913 [1].\n\nYou should go in May, by 9.")
    assert (claim.verdict, claim.detail) == ("unsupported", "Roth, 1913")


async def test_the_rules_mark_a_miscopied_sum():
    claims, _ = await check("The sum is 1,817.92. That is about 1,188. Enjoy!", passages=(), output="1187.92")
    assert [(claim.verdict, claim.detail) for claim in claims] == [("unsupported", "1,817.92"), ("unchecked", "")]


@pytest.mark.parametrize(("year", "verdict"), [(1931, "unchecked"), (1999, "unsupported")])
async def test_the_rules_do_not_excuse_a_figure_because_the_question_has_it(year, verdict):
    [claim], _ = await check(f"Yes, Omar Lind opened it in {year} [1].", question=f"Did Omar Lind open it in {year}?")
    assert claim.verdict == verdict


async def test_the_rules_take_a_figure_from_a_program_but_not_a_name():
    text = "Tolle has 10.43 residents for each port worker [2]. Its mayor is Mia Roth [2]."
    claims, _ = await check(text, output="10.43 Its mayor is Mia Roth")
    assert [claim.verdict for claim in claims] == ["unchecked", "unsupported"]


@pytest.mark.parametrize(
    ("others", "verdict"), [([], "unsupported"), ([replace(BRIDGE, source=TOWN.source)], "unchecked")]
)
async def test_check_does_not_let_a_page_confirm_itself(others, verdict):
    mirror = replace(BRIDGE, source=replace(BRIDGE.source, url="http://m.example.org/Tolle_Bridge/?utm_source=x"))
    tools = {"read": lambda url: showing(BRIDGE), "search": lambda query: showing(mirror, *others)}
    ctx = ScriptedContext(json.dumps({"claims": [{"claim": DESIGNED, "query": "Tolle"}]}), tools=tools)
    [claim] = (await fact_check.run(BRIDGE.source.url, ctx)).claims
    assert (claim.verdict, claim.source) == (verdict, TOWN.source if others else None)


async def test_check_by_the_rules_shows_what_it_found_and_confirms_no_rumour():
    found = "It is a myth that the bridge is sinking."
    tools = {"search": lambda query: showing(passage("News", found))}
    answer = await fact_check.run(
        "The bridge is sinking.", ScriptedContext(listing("The bridge is sinking."), tools=tools)
    )
    assert answer.text.startswith("**I could neither confirm nor disprove this.**\n\n**? Not checked**")
    assert f"> {found}" in answer.text


async def test_check_reads_a_link_with_no_scheme_and_tells_the_model_if_it_could_not():
    ctx = ScriptedContext('{"claims": []}', tools={"read": lambda url: Observation("Gone.", failed=True)})
    answer = await fact_check.run("Rated 3.5/10 at news.example/bridge", ctx)
    assert answer.text == "I could not read all of https://news.example/bridge, so claims there may have been missed."
    assert "https://news.example/bridge could not be read" in ctx.prompts[0]


async def test_check_names_the_claims_that_it_left_out_and_a_search_that_failed():
    claims = listing("A is 1.", "B is 2.", "C is 3.", "Dee is [4](x).")
    ctx = ScriptedContext(claims, tools={"search": lambda query: Observation("Down.", failed=True)})
    answer = await fact_check.run("A is 1. B is 2. C is 3. Dee is [4](x).", ctx)
    assert answer.text.count("The search failed") == 3
    assert answer.text.endswith("further claims:\n- Dee is (4)(x).")


@pytest.mark.parametrize(
    ("verdict", "left_out", "conclusion"),
    [
        ("supported", [], "The sources confirm this."),
        ("supported", ["It is red."], "The sources confirm a part of this, and the rest is open."),
        ("contradicted", [], "The sources contradict this."),
        ("contradicted", ["It is red."], "The sources contradict a part of this."),
        ("common", [], "I could neither confirm nor disprove this."),
    ],
)
async def test_check_opens_with_a_conclusion_that_covers_only_what_was_checked(verdict, left_out, conclusion):
    claims = json.dumps({"claims": [{"claim": OPENED, "query": "Tolle"}, *left_out]})
    tools = {"search": lambda query: showing(BRIDGE), "read": lambda url: Observation("Gone.", failed=True)}
    ctx = ScriptedContext(claims, rulings((verdict, OPENED)), profile=CAPABLE, check="model", tools=tools)
    assert (await fact_check.run(OPENED, ctx)).text.startswith(f"**{conclusion}**\n\n")


def listing(*claims):
    return json.dumps({"claims": [{"claim": claim, "query": claim} for claim in claims]})


def test_a_bold_item_heads_only_what_is_nested_in_it():
    text = "Slides:\n\n1. **Packing list**\n2. **Cost**\n   - Bus is 40\n3. Pay by March"
    found = [(one.text, one.heading) for one in split_statements(text)]
    assert found == [("Slides:", ""), ("Packing list", "Slides:"), ("Bus is 40", "Cost"), ("Pay by March", "Slides:")]


def test_the_judge_gets_a_source_once_although_an_earlier_turn_quoted_it():
    passages = replace(BRIDGE, date="2026-03-02"), TOWN, replace(BRIDGE, text=OPENED)
    statements = split_statements("It opened in 1931 [1].")
    shown = build_request("", statements, passages, [BRIDGE.source]).messages[-1].content
    assert shown.count("[1] Tolle Bridge") == shown.count(OPENED) == 1


async def test_a_swap_that_was_asked_for_is_neither_confirmed_nor_marked():
    recipe = passage("Stew", "Stew\n## Serves 4\n8 oz bacon")
    reply = rulings(("supported", "Serves 4"), ("none", "8 oz bacon"))
    claims, _ = await check("The original serves 4 [1].\n\n- 8 oz tofu", reply, passages=[recipe])
    assert [(claim.verdict, claim.quote) for claim in claims] == [("supported", "Serves 4")]
