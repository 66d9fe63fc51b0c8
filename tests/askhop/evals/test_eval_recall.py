import json

import pytest
from aiohttp import web

from askhop.core.translator import Failure
from askhop.evals.eval_recall import evaluate_recall
from askhop.settings import Settings
from tests.servers.embeddings import EmbeddingsServer
from tests.servers.loopback import serve

ROW = json.dumps(
    {
        "sessions": [
            {"date": f"1:05 pm on {day} May, 2023", "turns": [{"id": f"D{day}", "speaker": "Ada", "text": text}]}
            for day, text in enumerate(["I play the oboe", "Our beagle snores"], 1)
        ],
        "questions": [
            {"question": "Who plays the oboe?", "evidence": ["D1"], "category": 4},
            {"question": "Is there a dog and an oboe?", "evidence": ["D1", "D2"], "category": 1},
        ],
    }
)


@pytest.fixture
def file(tmp_path):
    file = tmp_path / "dialogues.jsonl"
    file.write_text(f"{ROW}\n\n{ROW}\n")
    return file


async def test_the_score_is_the_mean_share_of_evidence_and_the_data_folder_is_untouched(file, tmp_path):
    report = await evaluate_recall(Settings(data_dir=tmp_path / "data"), file)
    assert (report["recall_at_10"], report["questions"], report["turns"]) == (0.75, 4, 4)
    assert report["by_category"]["1"] == {"recall_at_10": 0.5, "questions": 2}
    assert report["fts5_recall_at_10"] == 0.75
    assert not (tmp_path / "data").exists()


async def test_a_folder_is_read_as_beams_chats(tmp_path):
    with pytest.raises(Failure, match="has no rows"):
        await evaluate_recall(Settings(), tmp_path)
    said = ["Name a reed ->-> dog", "The oboe.", "Who snores?", "A beagle."]
    messages = [{"id": n, "content": text, "time_anchor": "May-08-2023"} for n, text in enumerate(said)]
    probes = [{"question": "Dog?", "source_chat_ids": [0]}, {"question": "Oboe?", "source_chat_ids": {"said": [0, 1]}}]
    (folder := tmp_path / "1" / "probing_questions").mkdir(parents=True)
    (folder / "probing_questions.json").write_text(json.dumps({"facts": probes, "abstention": [{"question": "?"}]}))
    (folder.parent / "chat.json").write_text(json.dumps([{"turns": [messages]}]))
    report = await evaluate_recall(Settings(), tmp_path)
    assert (report["recall_at_10"], report["questions"], report["turns"]) == (0.5, 2, 2)
    (folder.parent / "chat.json").write_text("[{}]")
    with pytest.raises(Failure, match="not one of BEAM's chats"):
        await evaluate_recall(Settings(), tmp_path)


async def test_a_named_model_is_used_and_its_failure_is_no_quiet_score(file):
    async def fail_queries():
        return web.Response(status=500) if len(server.requests[-1]["input"]) == 1 else None

    server = EmbeddingsServer()
    async with serve(server.app) as url:
        settings = Settings(memory={"embedding_model": "small", "embedding_url": f"{url}/v1"})
        assert (await evaluate_recall(settings, file))["recall_at_10"] == 1
        server.intercept = fail_queries
        with pytest.raises(Failure, match="no vectors"):
            await evaluate_recall(settings, file)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n", "has no rows"),
        (f"{ROW}\n{ROW[:50]}", "line 2: Invalid JSON"),
        ('{"question": "?"}', "line 1: sessions"),
        (ROW.replace("May", "Mai"), "sessions.0.date"),
        (ROW.replace('["D1"]', '["D9"]'), "no turn has the id D9"),
        (ROW.replace('["D1"]', "[]"), "evidence"),
        (ROW.replace('"id": "D2"', '"id": "D1"'), "same id"),
    ],
)
async def test_a_bad_file_is_refused_with_its_line_and_cause(file, text, said):
    file.write_text(text)
    with pytest.raises(Failure, match=said):
        await evaluate_recall(Settings(), file)
