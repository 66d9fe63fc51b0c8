import asyncio
from functools import partial

import pytest

from askhop.core.tool import Tool, ToolContext
from askhop.engine.toolkit import observe
from askhop.features.python.monty import MODULES, run_in_monty
from askhop.runtime.fair_slots import FairSlots
from askhop.settings.sections import ToolSettings


def python(seconds=5, zone=""):
    settings = ToolSettings(python_seconds=seconds, python_megabytes=32)
    tool = Tool("python", "", partial(run_in_monty, settings, FairSlots(2), context=ToolContext(zone=zone)))
    return lambda code: observe(tool, code, 30, 10_000)


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("17 * 23", "391"),
        ("`17 * 23`", "391"),
        ("```17 * 23```", "391"),
        ("Here it is:\n```python\nprint(1)\n1 + 1\n```\nDone.", "1\n2"),
        ("  a = 2\n  total = a ** 10", "1024"),
        ("n = 1\nn += 1", "2"),
        ("0", "0"),
        ("'2^10'", "2^10"),
        ("0x5 ^ 3", "6\n(In Python ^ is XOR. For a power, write **.)"),
        (f"import {MODULES}\n'all there'", "all there"),
        ("print('北京')", "北京"),
        ("math.floor(sqrt(17))", "4"),
        ("from math import *\nfactorial(5)", "120"),
        ("def gcd(a, b):\n    return 'mine'\ngcd(4, 6)", "mine"),
        ("(date(2024, 3, 1) - date(2024, 2, 1)).days", "29"),
        ("datetime.date(2023, 12, 30) + datetime.timedelta(days=5)", "2024-01-04"),
        ("datetime(2020, 1, 2).strftime('%A')", "Thursday"),
        ("import time\ntime.sleep(9999)\n'awake'", "awake"),
    ],
)
async def test_code_written_as_text_is_repaired_and_gives_what_it_prints_and_its_last_value(code, result):
    found = await python()(code)
    assert (found.text, found.failed) == (result, False)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print('so far')\n1 / 0", "ZeroDivisionError: division by zero\nPrinted before that:\nso far"),
        ("what is 2 plus 2?", "SyntaxError"),
        pytest.param("1" + "+1" * 5000, "cannot be parsed", id="deep"),
        ("9**9**9", "32 MB"),
        ("x = []\nwhile True: x.append('a' * 99999)", "32 MB"),
        ("import fractions", "No module named 'fractions'. Modules that work here: math, statistics, decimal"),
        ("2^10", "For a power, write **"),
        ("print('é', 100 * (1 + 0.05) ^ 3)", "For a power, write **"),
        ("r = 1.5\nr^2", "For a power, write **"),
    ],
)
async def test_errors_and_limits_are_explained(code, words):
    found = await python()(code)
    assert found.failed
    assert words in found.text


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("12 ^ 10", "6"),
        ('text = """```python\nprint(1)\n```"""\nlen(text)', "22"),
        ('print("""a\nfrom math import *\n""".split())', "['a', 'from', 'math', 'import', '*']"),
        ("name = 'é北'; (name,\n 1)  # both", "('é北', 1)"),
        ("a = 1\r\na + 1\r\n", "2"),
        ('d = {"a": 1}\nprint(f"{d["a"]}")', "1"),
        ("d = {}\nd[print('once')] = 5", "once"),
    ],
)
async def test_the_code_of_a_native_call_runs_as_written(code, result):
    found = await python()({"code": code})
    assert (found.text, found.failed) == (result, False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"code": "e + 1"}, "NameError"),
        ({"code": "math.floor(1.5)"}, "NameError"),
        ({"code": "```python\n1\n```"}, "SyntaxError"),
        ({"code": " "}, "Give Python code"),
        ({"code": "e", "from_text": True}, 'Give JSON: {"code": string (Python code, such as 17 * 23)}'),
    ],
)
async def test_the_mistakes_of_a_native_call_are_reported_and_not_repaired(arguments, words):
    found = await python()(arguments)
    assert found.failed and words in found.text


@pytest.mark.parametrize(("body", "words"), [("pass", "time limit"), ("print('x' * 999)", "prints too much")])
async def test_an_endless_loop_is_stopped(body, words):
    found = await python(0.2)(f"while True: {body}")
    assert found.failed
    assert words in found.text


async def test_code_sees_no_files_no_environment_and_no_earlier_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hidden")
    (file := tmp_path / "private").write_text("hidden")
    run = python()
    await run("earlier = 'hidden'")
    for code in (f"open({str(file)!r}).read()", "import os\nos.getenv('PRIVATE')", "earlier"):
        found = await run(code)
        assert found.failed
        assert "hidden" not in found.text


async def test_other_calls_carry_on_beside_an_endless_loop_and_cancelling_frees_its_worker():
    run = python(600)
    for _ in range(3):
        endless = asyncio.create_task(run("while True: pass"))
        assert (await run("1 + 1")).text == "2"
        assert endless.cancel()
        await asyncio.wait([endless])


async def test_the_clock_is_in_the_askers_zone():
    code = "round((datetime.now() - datetime.now(timezone.utc).replace(tzinfo=None)).total_seconds() / 60)"
    assert (await python(zone="Asia/Kathmandu")(code)).text == "345"
