import json

import pytest

from askhop.core.translator import Failure
from bot.terminal.evaluate import run_eval_claims, run_eval_qa
from tests.servers.model import Calls, Error

PASSAGE = "The mill was built in 1820. It ground rye."
ROWS = f"""claim,passage,supported
The mill dates from 1820.,{PASSAGE},TRUE
The mill ground rye.,{PASSAGE},yes
The mill dates from 1920.,{PASSAGE},FALSE
"""


@pytest.fixture
def score(world, capsys):
    del world.model.background["judge"]

    async def run(rows=ROWS, rules=False):
        (file := world.folder / "claims.csv").write_text(rows)
        status = await run_eval_claims(world.prepare(), file, rules, None, 2, None, as_json=True)
        return status, json.loads(capsys.readouterr().out)

    return run


async def test_a_judge_that_agrees_with_everything_scores_a_half_and_a_second_run_resumes(world, score):
    yes = json.dumps({"claims": [{"id": 1, "verdict": "supported", "quotes": [PASSAGE]}]})
    world.model.respond = lambda body: Error(400) if "1920" in str(body) else yes
    status, report = await score()
    assert (status, report["errors"], report["balanced_accuracy"]) == (1, 1, None)

    world.model.respond, world.model.requests = lambda body: yes, []
    status, report = await score()
    assert (status, len(world.model.requests)) == (0, 1)
    assert (report["balanced_accuracy"], report["false_alarm_rate"], report["miss_rate"]) == (0.5, 0, 1)
    assert report["interval"][0] < 0.5 < report["interval"][1]


async def test_the_rules_need_no_model(world, score):
    assert (await score(rules=True))[1]["balanced_accuracy"] == 1
    assert not world.model.requests


async def test_a_label_that_is_not_true_or_false_is_named(score):
    with pytest.raises(Failure, match=r"line 3.*maybe"):
        await score(ROWS.replace("yes", "maybe"))


async def test_eval_qa_reports_the_share_of_claims_confirmed(world, capsys):
    verdicts = [{"id": 1, "verdict": "supported", "quotes": ["Maren Holt"]}, {"id": 2, "verdict": "unsupported"}]
    world.model.background["judge"] = json.dumps({"claims": verdicts})
    world.model.script(Calls(("search", {"query": "Skerry Light"})), "Maren Holt built it [1]. It has 9 lamps [1].")
    (file := world.folder / "questions.csv").write_text("question,answer\nWho built Skerry Light?,Maren Holt\n")
    await run_eval_qa(world.prepare(), file, ["agent"], None, None, None, True)
    assert json.loads(capsys.readouterr().out)["strategies"][0]["confirmed"] == 0.5
