"""Count the messages that a small model routes rightly. This makes only the routing call, on the settings' model.

    python benchmarks/routing.py [--config FILE] [MESSAGES.jsonl] [--search QUESTIONS.jsonl] [--maths QUESTIONS.jsonl]

MESSAGES has a `message` and a `route` on each line; the default, routing.jsonl, has 40 model-labelled ones.
QUESTIONS is a file for `askhop eval qa`, all of whose questions should take that route.
"""

import argparse
import asyncio
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from askhop import Answer, Strategy
from askhop.app import open_app
from askhop.core.language import guess_language
from askhop.engine import lifecycle
from askhop.engine.feature import Bundle
from askhop.engine.result import Silent
from askhop.settings import load_settings
from memory import turns
from strategies.small.routing import SmallRouter


async def route_only(question, ctx):
    route, _ = await SmallRouter(question, ctx).choose_route()
    return Answer(route)


async def measure(settings, rows):
    right, total = Counter(), Counter()
    async with open_app(settings) as app:
        app.features.append(Bundle([Strategy("auto", "Auto", route_only)]))
        for number, row in enumerate(rows):
            own = str(number)
            question = turns.Question(
                memory_owner=own, chat_key=own, asker=own, question=row["message"], strategy="auto", day="2026-01-15"
            )
            async with app.database.write() as db:
                turn = await turns.add(db, question)
            result = await lifecycle.answer(app, turn, Silent())
            if result.answer != row["route"]:
                print(f"{row['route']}, but got {result.answer or result.error}: {row['message']}", flush=True)
            for group in ("all", row["route"], "Chinese" if guess_language(row["message"]) == "zh" else "English"):
                total[group] += 1
                right[group] += result.answer == row["route"]
    print(", ".join(f"{group} {right[group]}/{total[group]}" for group in total))


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("messages", nargs="?", type=Path)
    parser.add_argument("--search", type=Path)
    parser.add_argument("--maths", type=Path)
    parser.add_argument("--config", type=Path)
    arguments = parser.parse_args()
    files = {route: path for route in ("search", "maths") if (path := getattr(arguments, route))}
    rows = [{"message": row["question"], "route": route} for route, path in files.items() for row in read_rows(path)]
    if arguments.messages or not files:
        rows += read_rows(arguments.messages or Path(__file__).with_suffix(".jsonl"))
    with TemporaryDirectory() as folder:
        asyncio.run(measure(load_settings(arguments.config).model_copy(update={"data_dir": Path(folder)}), rows))
