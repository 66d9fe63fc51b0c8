import asyncio
import json
from xml.etree import ElementTree

import pytest

from askhop.core.tool import ToolContext
from askhop.core.translator import Failure
from askhop.engine.toolkit import observe
from askhop.evals.corpus import open_corpus, read_paragraphs
from askhop.evals.datasets import KnownQuestion, read_questions
from askhop.features.web.search_tools import build_search_tools
from askhop.settings import load_settings
from bot.terminal.evaluate import run_eval_qa
from tests.bot.conftest import TWO_HOPS, self_ask
from tests.conftest import PAGES
from tests.servers.model import Error, Hang, Stream

QUESTIONS = [
    {"question": TWO_HOPS, "answer": "Bergen", "supporting_titles": ["Skerry Light", "Maren Holt"]},
    {"question": "When did Maren Holt die?", "answer": 1903},
]


def write(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def saved(world):
    return [json.loads(line) for line in (world.folder / "out/transcripts.jsonl").read_text().splitlines()]


@pytest.fixture
def evaluate(world, capsys):
    world.model.respond = self_ask

    async def evaluate(strategies, questions=QUESTIONS, pages=PAGES, limit=None):
        file, corpus = write(world.folder / "q.jsonl", questions), write(world.folder / "c.jsonl", pages)
        settings = load_settings(world.file)
        status = await run_eval_qa(settings, file, strategies.split(","), corpus, limit, world.folder / "out", True)
        return status, {row["strategy"]: row for row in json.loads(capsys.readouterr().out)["strategies"]}

    return evaluate


async def test_strategies_are_scored_on_the_corpus_and_apart_from_the_operators_memory(world, evaluate):
    status, rows = await evaluate("chat,baseline,Self-Ask")

    assert status == 0
    assert [(row["right"], row["evidence"]) for row in rows.values()] == [(1, 0), (1, 1), (1, 1)]
    assert rows["baseline"]["calls"] == 1
    assert [call["prompt"][-1]["content"] for t in saved(world) for call in t["model_calls"]] == [
        body["messages"][-1]["content"] for body in world.model.requests
    ]
    assert not any(TWO_HOPS in json.dumps(t) for t in saved(world)[3:])
    assert "50% (1 of 2)" in ElementTree.parse(world.folder / "out/scorecard.svg").getroot().itertext()
    assert not world.search.requests
    assert not (world.folder / "data").exists()


async def test_with_no_arguments_it_shows_a_table_for_the_built_in_questions(world, capsys):
    world.model.respond = lambda body: "In Venice."
    assert await run_eval_qa(load_settings(world.file), None, [], None, 1, None, False) == 0
    out, err = capsys.readouterr()
    rows = [line.split()[:3] for line in out.splitlines() if "1/1" in line]
    assert rows == [[name, "1/1", "100%"] for name in ("chat", "baseline", "selfask")]
    assert "[3/3] selfask: right" in err


async def test_a_later_run_asks_only_what_is_new_and_scores_against_the_present_gold(world, evaluate):
    await evaluate("chat", limit=1)
    await evaluate("chat,baseline")
    assert len(world.model.requests) == 4

    reworded = {"question": "Who built Skerry Light?", "answer": "Holt"}
    _, rows = await evaluate("chat", [reworded, QUESTIONS[1] | {"answer": 1902}])
    assert (rows["chat"]["right"], len(world.model.requests), len(saved(world))) == (2, 5, 5)


async def test_an_interrupted_turn_keeps_its_calls_and_their_seconds(world, evaluate):
    world.model.script(Stream(["Follow up: Who built Skerry Light?"], delay=0.4), Hang())
    run = asyncio.create_task(evaluate("selfask", limit=1))
    while len(world.model.requests) < 2 and not run.done():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    run.cancel()
    await asyncio.wait([run])
    [file] = (world.folder / "out/work").glob("selfask-*.json")
    before = json.loads(file.read_text())["seconds"]

    _, rows = await evaluate("selfask", limit=1)
    [transcript] = saved(world)
    assert rows["selfask"]["right"] == 1
    assert transcript["calls"] == len(transcript["model_calls"]) == len(world.model.requests) - 1
    assert transcript["seconds"] > before > 0


async def test_a_failed_turn_is_an_error_and_is_run_again(world, evaluate):
    world.model.script(Error(401))
    status, rows = await evaluate("chat")
    assert (status, rows["chat"]["errors"], rows["chat"]["answered"]) == (1, 1, 1)
    assert saved(world)[0]["score"] is None

    status, rows = await evaluate("chat")
    assert (status, rows["chat"]["errors"], rows["chat"]["right"], len(world.model.requests)) == (0, 0, 1, 3)


async def test_a_server_that_refuses_everything_ends_the_run_early(world, evaluate):
    world.model.key = "another"
    status, rows = await evaluate("chat", [{"question": f"What is {n} + 1?", "answer": n + 1} for n in range(9)])
    assert (status, rows["chat"]["errors"], rows["chat"]["accuracy"]) == (1, 3, None)


async def test_results_of_another_corpus_or_model_are_not_mixed_in(world, evaluate):
    await evaluate("chat", limit=1)
    with pytest.raises(Failure, match="another corpus"):
        await evaluate("chat", pages=PAGES[:2])
    world.configure(model={"name": "other"})
    with pytest.raises(Failure, match="another model"):
        await evaluate("chat")


async def test_the_corpus_answers_like_search_and_wikipedia(tmp_path):
    async def call(tool, text):
        return await observe(tool, text, seconds=60, tokens=1000)

    pages = [*PAGES, {"title": "无锡", "text": "无锡是江苏的城市。"}]
    with open_corpus(read_paragraphs(write(tmp_path / "c.jsonl", pages))) as corpus:
        search, wikipedia = build_search_tools(corpus, corpus, ToolContext())
        assert (await call(search, '"Holt" NOT (born')).text.startswith("Maren Holt: Maren Holt was")
        assert (await call(search, "江苏在哪里")).passages[0].source.title == "无锡"
        assert (await call(search, "the?")).text == "The search found nothing."
        assert (await call(wikipedia, "[maren_holt]")).passages[0].text == PAGES[1]["text"]
        assert (await call(wikipedia, "Skerry")).text == "Could not find [Skerry]. Similar: Skerry Light"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("q.csv", 'My quiz\r\n\r\nQuestion;ANSWER ;Aliases\r\n\r\n"Café; how many?";2.50;a|b\r\n;;'.encode("utf-16")),
        ("q.txt", "question\tanswer\taliases\nCafé; how many?\t2.50\t['a', 'b']".encode("utf-8-sig")),
        ("q.json", b'[\n {"Question": "Caf\\u00e9; how many?",\n  "answer": 2.50, "aliases": ["a", "b"]}\n]'),
        ("q.jsonl", b'\n{"question": "Caf\\u00e9; how many?", "answer": ["2.50", "a", "b"]}\n\n'),
    ],
)
def test_questions_are_read_as_people_save_them(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read_questions(tmp_path / name) == [KnownQuestion("1", "Café; how many?", ("2.50", "a", "b"))]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.jsonl", '{"question": "A?", "answer": 0}\n\n{"question": "B?"}', "q.jsonl, line 3: answer is missing"),
        ("q.jsonl", '{"question": "A?", "answer": 0}\n{"question": ', "line 2: this is not a whole JSON"),
        ("q.csv", 'question,answer\n"A\nB?",1\nC, or D?,2', "line 4: there are more cells"),
        ("q.csv", 'question,answer\n"A?,1\nB?,2', "line 2: a quotation mark"),
        ("q.csv", "prompt,reply\nA?,1", "needs the fields question, answer, but has: prompt,reply"),
        ("q.csv", "question,answer\n", "has no rows"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(Failure, match=message):
        read_questions(tmp_path / name)


async def test_a_question_comes_with_its_own_document_given_inline_or_by_path(world, evaluate):
    (world.folder / "b.txt").write_text("The code is 22.")
    world.model.respond = lambda body: "11" if "code is 11" in body["messages"][-1]["content"] else "22"
    documents = {"11": {"name": "a.txt", "text": "The code is 11."}, "22": "b.txt"}
    questions = [{"question": "Which code?", "answer": code, "document": file} for code, file in documents.items()]
    for _ in range(2):
        assert (await evaluate("chat", questions))[1]["chat"]["right"] == 2
    assert ["code is 22" in prompt for prompt in world.model.prompts] == [False, True]
    assert [transcript["document"] for transcript in saved(world)] == ["a.txt", "b.txt"]
