"""Score a model, through askhop, on DAEval: questions about CSV files, with closed answers.

python benchmarks/daeval.py InfiAgent/examples/DA-Agent/data http://127.0.0.1:11434/v1 MODEL --count 20

The data is InfiAgent-DABench's (github.com/InfiAgent/InfiAgent, CC BY-NC). Each question is asked in an empty memory,
with its file attached. As in the benchmark's own scorer, it is right only if each of its @name[value] parts is.
"""

import argparse
import asyncio
import json
import random
import re
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from askhop.api import ask_at
from askhop.app import open_app
from askhop.engine.result import Result, Silent
from askhop.settings import Settings

# Alembic can migrate only one database at a time in a process.
OPENING = asyncio.Lock()


def read_lines(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines() if line.strip()]


def is_equal(given: str, label: str) -> bool:
    try:
        return given == label or abs(float(given) - float(label)) < 1e-6
    except ValueError:
        return False


async def answer(item: dict, options: argparse.Namespace) -> Result:
    text = f"{item['question']}\n{item['constraints']}\nEnd your answer in this format: {item['format']}"
    with TemporaryDirectory() as folder:
        settings = Settings(
            data_dir=folder,
            model={"base_url": options.url, "name": options.model, "timeout": options.seconds},
            budget={"seconds": options.seconds},
        )
        async with AsyncExitStack() as stack:
            async with OPENING:
                app = await stack.enter_async_context(open_app(settings))
            file = options.data / "da-dev-tables" / item["file_name"]
            return await ask_at(app, "daeval", text, None, Silent(), files=[file])


async def main(options: argparse.Namespace) -> None:
    labels = {line["id"]: dict(line["common_answers"]) for line in read_lines(options.data / "da-dev-labels.jsonl")}
    items = read_lines(options.data / "da-dev-questions.jsonl")
    random.Random(options.seed).shuffle(items)
    slots = asyncio.Semaphore(options.at_once)

    async def score(item: dict) -> dict:
        async with slots:
            result = await answer(item, options)
        given = dict(re.findall(r"@(\w+)\[(.*?)\]", result.answer))
        parts = [is_equal(given.get(name, ""), label) for name, label in labels[item["id"]].items()]
        row = {"id": item["id"], "level": item["level"], "right": all(parts), "parts": parts, "calls": result.calls}
        return row | {"given": given, "label": labels[item["id"]], "error": result.error}

    rows = await asyncio.gather(*map(score, items[: options.count]))
    for row in rows:
        print(json.dumps(row, ensure_ascii=False))
    parts = [part for row in rows for part in row["parts"]]
    print(f"Right: {sum(row['right'] for row in rows)} of {len(rows)} questions, {sum(parts)} of {len(parts)} parts.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with da-dev-questions.jsonl")
    parser.add_argument("url", help="the model's base URL. Its key is in OPENAI_API_KEY")
    parser.add_argument("model")
    parser.add_argument("--count", type=int, default=257, help="how many questions, drawn at random")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=600, help="the limit for one question")
    asyncio.run(main(parser.parse_args()))
