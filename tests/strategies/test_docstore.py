from askhop.core.records import Observation
from strategies import docstore
from tests.strategies.scripted import ScriptedContext, passage

OPENING = "Kell is a town. Its first bridge fell in 1901."
ARTICLE = (
    passage("Kell", OPENING),
    passage("Kell", "It has a mill. " * 60 + "Mara Lind built the second Bridge."),
)


def wikipedia(title):
    if title == "Kell":
        return Observation("Kell is a town.", ARTICLE)
    return Observation(f"Could not find [{title}]. Similar: Kell")


def script(*actions, **tools):
    replies = [f"Thought: Next.\nAction: {action}" for action in actions]
    return ScriptedContext(*replies, "Perhaps.", tools={"wikipedia": wikipedia, **tools})


async def test_search_opens_an_article_and_lookup_pages_through_it():
    ctx = script("Search[Kel]", "Search[Kell]", *["Lookup[bridge]"] * 3, "Finish[Mara Lind]")
    answer = await docstore.run("Who built the second bridge of Kell?", ctx)
    assert [(step.status, step.result) for step in ctx.steps] == [
        ("nothing", "Could not find [Kel]. Similar: Kell"),
        ("done", f"{OPENING}\nThe article goes on."),
        ("done", "(1/2) Its first bridge fell in 1901."),
        ("done", "(2/2) Mara Lind built the second Bridge."),
        ("nothing", ""),
    ]
    assert (answer.text, answer.sources, answer.partial) == ("Mara Lind [1]", (ARTICLE[0].source,), False)


async def test_the_users_own_document_comes_before_wikipedia():
    lease = passage("Lease", "租金是每月900元。")
    ctx = script("搜索[Lease]", "查找[租金]", "完成[900元]", document=lambda _: Observation("租约", (lease,)))
    answer = await docstore.run("租金是多少？", ctx)
    assert ctx.used == [("document", "Lease")]
    assert answer.sources == (lease.source,)


async def test_a_miss_lists_similar_titles_from_both_places():
    ctx = script("Search[Leese]", "Finish[Unknown]", document=lambda _: Observation("Similar: Lease"))
    await docstore.run("What is my rent?", ctx)
    assert "Similar: Lease" in ctx.prompts[1]
    assert "Similar: Kell" in ctx.prompts[1]


async def test_a_lookup_with_no_article_and_an_unknown_action_are_explained():
    ctx = script("Lookup[mill]", "Browse[Kell]", "Finish[Unknown]")
    await docstore.run("Has Kell a mill?", ctx)
    assert [step.status for step in ctx.steps] == ["failed", "failed"]
    assert ctx.prompts[2].endswith(docstore.USAGE)


async def test_the_same_search_three_times_gives_a_partial_answer():
    answer = await docstore.run("Has Kell a mill?", script(*["Search[Kell]"] * 3))
    assert (answer.text, answer.partial) == ("Perhaps.", True)
